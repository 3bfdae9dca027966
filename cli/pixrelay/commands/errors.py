"""`pixrelay errors`: the ledger of system errors."""

from cyclopts import App

app = App(name="errors", help="List or resolve system errors.")
