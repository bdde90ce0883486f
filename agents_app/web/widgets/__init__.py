"""Forms, fields and widgets that more than one page uses."""
