"""The second release, commit 87745a3, which added sources, files, steps, webhooks, sign-on and the audit."""
