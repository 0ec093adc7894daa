"""How versions do in production: their totals, the flag, and the judging of runs."""
