"""Which features drive an answer, and which mark the minority, in an analyst's words."""
