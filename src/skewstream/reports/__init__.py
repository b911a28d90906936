"""Results as files: tables, figures, and one HTML page that opens offline."""
