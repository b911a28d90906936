"""The colours of all figures and charts."""

# Okabe and Ito's palette, whose colours stay distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
GUIDE_COLOUR, GRID_COLOUR = "#8892A0", "#E6E8EB"
