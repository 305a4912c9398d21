"""Single sign-on by OpenID Connect.

`provider` talks to the company's provider, and `statements` checks what that has signed. `people` turns a checked
statement into a user, whose groups `groups` sets. `links` is the way in that needs no provider.
"""
