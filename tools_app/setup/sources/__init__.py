"""Setting up a source, and keeping its tools up to date with nothing changing unseen.

`checking` has the rules for a source's settings. `syncing` asks the source what it has, and stores any difference as a
proposal. `accepting` lets models see a proposal. `following` does what a save or a deletion entails.
`documents` keeps the OpenAPI documents that come as files.
"""
