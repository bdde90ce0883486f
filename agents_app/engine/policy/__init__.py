"""The rules that the engine enforces: guards, hooks, approvals, permissions, delegation rules and limits."""
