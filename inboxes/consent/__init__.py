"""Connects a mailbox by letting its user sign in at Google or Microsoft.

`links` makes the link that starts a sign-in, `flow` runs OAuth's authorization code flow with PKCE, and
`views` has the two pages that the browser passes through.
"""
