"""Tools for working on Mailward. They are not part of the package."""
