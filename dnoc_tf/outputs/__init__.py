"""Where captions go: tables, the journal of a run, pictures and the report."""
