"""The management API, under /api/v1/manage/. See docs/management.md."""
