"""Parts of the interpreter that know something beyond plain Python."""
