"""The pages of toolsets. Their list of tools is the one in `admin/agents/`."""
