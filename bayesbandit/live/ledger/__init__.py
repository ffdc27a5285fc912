"""An agent's decisions, in SQLite: one row and one state for each.

`records.py` says what a row holds, and `rows.py` how. `ledger.py` changes and finds them.
"""
