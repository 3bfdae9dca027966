"""What an operator asks. The command line, the dashboard and the API present the answers."""
