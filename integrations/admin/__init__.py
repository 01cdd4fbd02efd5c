"""The base classes, forms and helpers that the admin pages of all apps share."""
