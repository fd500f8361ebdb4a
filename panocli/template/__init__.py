"""Find templates in images, at any scale and rotation. `pipeline` is the entry point."""
