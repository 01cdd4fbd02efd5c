#!/usr/bin/env python
"""The same as the `mailward` command."""

from config.console import main

if __name__ == "__main__":
    main()
