"""Takes screenshots of the admin, in a throwaway installation with made-up data."""
