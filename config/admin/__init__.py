"""The admin site, its navigation, dashboard and users page. The other pages live in their apps."""
