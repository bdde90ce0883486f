"""Google ADK's YAML agent folders. Python that they name is reported, never imported."""

from agents_app.adapters.files.adk.configs import ROOT_FILES, is_config
from agents_app.adapters.files.adk.conversion import convert

__all__ = ["ROOT_FILES", "convert", "is_config"]
