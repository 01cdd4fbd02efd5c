"""Lets an MCP client sign in with OAuth 2.1 instead of an API key. docs/hosted-assistants.md is the guide.

django-oauth-toolkit stores the clients, codes and tokens, and checks them together with oauthlib. The views
are Mailward's own, so that only the authorization code flow exists. Each consent becomes an API key of the
chosen agent (`grants`), and so the rest of Mailward needs to know nothing about OAuth.
"""
