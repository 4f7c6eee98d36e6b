"""Makes the files that the package ships, and the README's picture."""
