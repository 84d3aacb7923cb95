"""Reading what a wheel, an archive or a binary holds. Nothing is ever loaded or run."""
