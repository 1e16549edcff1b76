"""The HTTP service behind ``anytime-mpe serve``. It needs the ``serve`` extra."""
