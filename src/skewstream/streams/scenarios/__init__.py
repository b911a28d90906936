"""Generated streams, described by a name, a TOML file or Python code."""
