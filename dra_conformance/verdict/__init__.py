"""From what checks observed to outcomes, blame, the statement, the verdict and the exit code. All of it is pure."""
