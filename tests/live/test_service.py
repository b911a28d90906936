"""`skewstream serve`, as its callers meet it."""

import base64
import http.server
import json
import socket
import subprocess
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import skewstream as ss
from skewstream.service.description import MOST_BYTES
from tests.live.background import piped
from tests.live.support import LABELS, NEW, ROWS, Service, card_log, started

TOKEN = "a-token-of-some-length"


@pytest.fixture
def state(tmp_path):
    started("auto").save(tmp_path / "state")
    return tmp_path / "state"


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A service to which no test adds a row."""
    started().save(path := tmp_path_factory.mktemp("idle") / "state")
    yield (service := Service(path))
    service.kill()
    assert ss.LiveModel.load(path).totals["predicted"] == 0


def test_rows_labels_retries_commands_beside_it_and_a_clean_stop(state, serve, cli):
    service, direct = serve(state), started("auto")
    assert service.call("/predict", ROWS[0]).json == direct.predict(ROWS[0]).row(0, named=True)
    bad = ROWS[1] | {"amount": "x"}
    refusal, (first, *others) = (
        service.call("/predict", bad),
        service.call("/predict", [bad, *ROWS]).json,
    )
    assert refusal.status == 422 and refusal.json == first and first["payment"] == "p1-1"
    assert others == direct.predict(NEW).to_dicts()

    labels = [*LABELS[:300].to_dicts(), {"payment": "none", "outcome": "ok"}, {"outcome": "ok"}]
    learned = service.call("/learn", labels).json
    assert (learned["learned"], learned["errors"][0]["index"]) == (300, 301)
    assert learned["skipped"] == [{"index": 300, "payment": "none", "as": "unknown"}]
    assert service.call("/learn", labels).json["repeated"] == 300
    wrong = labels[0] | {"outcome": "fraud" if labels[0]["outcome"] == "ok" else "ok"}
    assert service.call("/learn", wrong).json["corrected"] == 1
    assert service.call("/learn", labels[0]).json["conflicting"] == 1
    assert service.call("/learn?overrule=true", labels[0]).json["corrected"] == 1

    piped(LABELS[300:500].write_csv(), "learn", "-", "--state", state)
    cli("configure", "--state", state, "budget=0.01")
    assert service.call("/predict", ROWS[500:]).json == others[500:]
    status = service.call("/status").json
    assert (status["model"], status["waiting"]) == ("auto(budget=0.01)", 100)
    assert status["counts"]["predicted"] == 600
    assert status == json.loads(cli("status", "--state", state, "--json").stdout)
    families = text_string_to_metric_families(service.call("/metrics").text)
    samples = {(own.name, *own.labels.values()): own.value for f in families for own in f.samples}
    assert samples["skewstream_corrected_total",] == 2
    assert samples["skewstream_request_seconds_count", "/predict", "422"] == 1
    assert samples["skewstream_feature_drift", "amount"] == status["features"][0]["drift"]
    assert "Status of auto(budget=0.01)" in service.call("/").text
    assert service.stop() == (0, "Stopped.\n")
    assert serve(state).call("/predict", ROWS[500:]).json == others[500:]


@pytest.mark.slow
def test_a_mistyped_label_is_refused_unless_new_classes_are_asked_for(state, serve):
    service, mistyped = serve(state), {"payment": "p1-0", "outcome": "fruad"}
    service.call("/predict", ROWS[:2])
    assert service.call("/learn", mistyped).status == 422
    reply = service.call("/learn", [mistyped, LABELS.row(1, named=True)]).json
    assert (reply["learned"], reply["new_classes"], reply["errors"][0]["index"]) == (1, [], 0)
    assert list(service.call("/predict", ROWS[2]).json) == ["payment", "prediction", "probability"]
    assert service.call("/learn?new_classes=true", mistyped).json["new_classes"] == ["fruad"]


@pytest.mark.slow
def test_requests_at_once_each_get_their_own_answers(state, serve):
    service = serve(state)
    with ThreadPoolExecutor(24) as threads:
        replies = list(
            threads.map(lambda i: service.call("/predict", ROWS[i : i + 3]).json, range(598))
        )
        counts = threads.map(
            lambda own: service.call("/learn", own).json["learned"], LABELS.to_dicts()
        )
        assert list(counts) == [1] * 600
    expected = started("auto").predict(NEW).to_dicts()
    assert replies == [expected[i : i + 3] for i in range(598)]


@pytest.mark.slow
def test_a_request_that_has_begun_is_answered_before_it_stops(state, serve):
    service, body = serve(state), json.dumps(ROWS[0]).encode()
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(
            f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        assert b"100 Continue" in connection.recv(99)
        service.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            service.process.wait(0.5)
        connection.sendall(body)
        assert b"probability" in connection.makefile("rb").read()
    assert service.process.wait() == 0 and ss.LiveModel.load(state).n_waiting == 1


def test_without_ids_a_retry_is_known_by_its_key(tmp_path, serve):
    started(id=None).save(tmp_path / "state")
    service, rows = serve(tmp_path / "state"), NEW.to_dicts()
    for path in ("/predict", "/learn", "/predict"):
        first, again = (service.call(path, rows, Idempotency_Key="1") for _ in range(2))
        assert first.text == again.text
    assert service.call("/learn", rows[:1], Idempotency_Key="1").status == 422
    counts = service.call("/status").json["counts"]
    assert (counts["predicted"], counts["learned"]) == (600, 1_600)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (json.dumps(ROWS[0]), {"Origin": "http://shop.example"}, 403),
        (json.dumps(ROWS[0]), {"Origin": "null"}, 403),
        (json.dumps(ROWS[0]), {"Sec-Fetch-Site": "same-site"}, 403),
        (json.dumps(ROWS[0]), {"Host": "rebound.example"}, 403),
        (json.dumps(ROWS[0]), {"Host": "localhost.example"}, 403),
        (json.dumps(ROWS[0]), {"Content-Type": "text/plain"}, 415),
        ("{", {}, 400),
        ("[" * 100_000, {}, 400),
        (b"\xff", {}, 400),
        ("3", {}, 422),
        (" " * MOST_BYTES + "[]", {}, 413),
        (json.dumps([0] * 100_001), {}, 413),
    ],
    ids=lambda own: str(own)[:20],
)
def test_refusals_say_why(idle, body, headers, status):
    response = idle.call("/predict", body=body, **headers)
    assert response.status == status and response.json["error"]


def test_a_page_of_another_site_in_a_real_browser_gets_nothing_in(idle, chromium):
    page = f"""<body><script>
        const sent = {{method: "POST", body: {json.dumps(json.dumps(ROWS[0]))}}};
        const headers = {{"Content-Type": "application/json"}};
        Promise.allSettled([
            fetch("{idle.url}/predict", {{...sent, mode: "no-cors"}}),
            fetch("{idle.url}/predict", {{...sent, headers}}),
            fetch("{idle.url}/status"),
        ]).then(all => document.body.append(all.map(one => one.status).join()));
    </script>"""

    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{page}".encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser = [
            "chromium",
            "--headless",
            "--no-sandbox",
            "--virtual-time-budget=5000",
            "--dump-dom",
        ]
        url = f"http://127.0.0.1:{site.server_port}/"
        shown = subprocess.run([*browser, url], capture_output=True, text=True).stdout
        site.shutdown()
    assert "fulfilled,rejected,rejected" in shown
    assert idle.call("/status").json["waiting"] == 0


def test_another_address_needs_a_token_and_then_every_route_but_the_health_does(
    state, serve, cli, write
):
    assert "Set a token" in cli("serve", "--state", state, "--host", "0.0.0.0", status=1).stderr
    assert (
        "at least 16" in cli("serve", "--state", state, "--token-file", write(""), status=1).stderr
    )
    service = serve(state, "--token-file", write(f"{TOKEN}\r\n"))
    password = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for path in ("/", "/status", "/metrics", "/openapi.json"):
        given = ("", "Bearer wrong", "Basic !", f"Bearer {TOKEN}", f"Basic {password}")
        statuses = [
            service.call(path, Authorization=own, Host="scorer.example").status for own in given
        ]
        assert statuses == [401, 401, 401, 200, 200]
    assert (service.call("/learn", []).status, service.call("/healthz").status) == (401, 200)


@pytest.mark.slow
@pytest.mark.parametrize("has_history", [True, False])
def test_schemathesis_finds_no_server_error_nor_a_response_off_the_description(
    tmp_path, serve, has_history
):
    live = ss.LiveModel("oob", id="payment", time="paid_at" if has_history else None)
    live.learn(card_log(1_500) if has_history else NEW), live.save(tmp_path / "state")
    service = serve(tmp_path / "state")
    kinds = ("status_code", "content_type", "response_schema")
    checks = ",".join(["not_a_server_error", *(f"{kind}_conformance" for kind in kinds)])
    tool = Path(sysconfig.get_path("scripts"), "schemathesis")
    arguments = [
        "--checks",
        checks,
        "--seed",
        "1",
        "--max-examples",
        "30",
        "--phases",
        "examples,coverage,fuzzing",
    ]
    done = subprocess.run(
        [tool, "run", f"{service.url}/openapi.json", *arguments],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout
    assert service.call("/status").json["counts"]["predicted"] > 0
    assert "Traceback" not in service.stop()[1]
