import gzip

import arff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skewstream as ss

HEADER = """% a comment
@RELATION r
@attribute 'my x' real
@attribute k {a,'b, c'}
@attribute class {n,p}
@data
"""


@pytest.mark.parametrize(
    "rows",
    [
        "0,a,n\n2.5,'b, c',p\n?,?,n\n",
        "0,a,n,\n2.5,'b, c',p,\n?,?,n,\n",
        "{}\n{0 2.5, 1 'b, c', 2 p}\n{0 ?,1 ?}\n",
        '\n0 , a , n % why\n% no row\n2.5, "b, c", p\n<null>\t?\tn',
    ],
)
def test_dialects_of_rows(write, rows):
    X, y = ss.read(write(HEADER + rows)).to_numpy()
    np.testing.assert_array_equal(X, [[0, 0], [2.5, 1], [np.nan, np.nan]])
    assert y.tolist() == ["n", "p", "n"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,z,n\n", "line 7, column 'k': 'z' is not among the values"),
        ("1,a,n\n1,a\n1,a,p\n", "line 8, column 'class'"),
        ("{7 1}\n", "line 7: '7 1' is not a column's index"),
        ("1,a,n,{0.5}\n", "weights on rows"),
    ],
)
def test_bad_rows(write, rows, message):
    with pytest.raises(ss.InputError, match=message):
        ss.read(write(HEADER + rows))


WORDS = st.text("ab ,'\"%\\{}", min_size=1, max_size=5).filter(lambda word: word == word.strip())


@given(st.lists(st.tuples(st.none() | st.floats(-1e9, 1e9), WORDS), min_size=1, max_size=8))
def test_reads_what_liac_arff_writes(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("arff") / "data.arff"
    path.write_text(
        arff.dumps({"relation": "r", "attributes": [("x", "REAL"), ("s", "STRING")], "data": rows})
    )
    assert ss.read_table(path).rows() == rows


@pytest.mark.parametrize(
    "name",
    [
        "formats/capymoa_stream_test.arff",
        "formats/liac_issue69.arff",
        "formats/openml_australian_sparse.arff.gz",
        "formats/scipy_quoted_nominal_spaces.arff",
        "formats/weka_labor.arff",
        "streams/pakdd2009.arff",
    ],
)
def test_real_files_equal_liac_arff(shared, name):
    path = shared / "data" / name
    with gzip.open(path, "rt") if name.endswith("gz") else path.open() as file:
        rows = arff.load(file)["data"]
    expected = [
        tuple(v.strip() if isinstance(v, str) else v if v == v else None for v in row)
        for row in rows
    ]
    assert ss.read_table(path).rows() == expected


@pytest.mark.filterwarnings("ignore:.*cut off")
@pytest.mark.parametrize(
    ("name", "shape", "last_row"),
    [
        ("jit_npm_cut_off.arff", (9_258, 17), ("false", 1506623400, 0)),
        ("keel_ecoli4.dat", (336, 8), (0.53, 0.52, "negative")),
        ("keel_shuttle-c2-vs-c4.dat", (129, 10), (35, 34, "negative")),
        ("moa_rbf_trailing_commas.arff", (304, 11), (0.5321372444893872, "negative")),
        ("scipy_test7_dates.arff", (6, 5), ("1631-10-15 20:04",)),
        ("weka_FilterTest.arff", (21, 7), ("humpty", "b", 0, "lazy", "a", 3.4, None)),
        ("weka_airline.arff", (144, 2), (432, "1960-12-01")),
    ],
)
def test_real_files_that_liac_arff_cannot_read(shared, name, shape, last_row):
    table = ss.read_table(shared / "data/formats" / name)
    assert (table.shape, table.row(-1)[-len(last_row) :]) == (shape, last_row)


def test_relational_attributes_are_refused(shared):
    with pytest.raises(ss.InputError, match=r"line 9, column 'time series': relational"):
        ss.read(shared / "data/formats/weka_PAAweightsTest.arff")
