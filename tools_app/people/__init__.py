"""Who is calling: tokens, applications and their users, sign-on, and roles."""
