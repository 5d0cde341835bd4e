"""An interpreter that walks Python code with symbolic values. It never runs the code."""
