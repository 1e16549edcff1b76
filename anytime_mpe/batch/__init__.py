"""Tables of cases: one answer for each row, in input order."""
