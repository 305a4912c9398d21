"""The pages that show how tools are used."""
