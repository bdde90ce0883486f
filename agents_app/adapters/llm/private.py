"""The keys that this adapter adds to a reply's private fields. All other keys are the provider's."""

# The reply was made without the reasoning before it, which the provider had refused.
FRESH_START = "fresh_start"
# The ways in which the history had to be changed for the server's chat template. See `history.Workaround`.
WORKAROUNDS = "workarounds"
# For each block of signed reasoning, how many characters of text and how many calls came before it.
REASONING_POSITIONS = "reasoning_positions"
# For a reply from the Responses API: whether its text is "commentary" or the "final_answer".
PHASE = "phase"
# The part of the input that was written to the provider's prompt cache.
CACHE_WRITE_TOKENS = "cache_write_tokens"
# The model behind the connection that the request named, as a LiteLLM model string.
MODEL = "model"
# The reply's calls were read from its text.
CALLS_IN_TEXT = "calls_in_text"

# How the reasoning came, unless in `reasoning_content`: one of the two values below, or an opening tag.
REASONING_FORM = "reasoning_form"
IN_REASONING_FIELD = "reasoning"
IN_PARTS = "parts"

ADAPTER_FIELDS = {
    FRESH_START,
    WORKAROUNDS,
    REASONING_POSITIONS,
    PHASE,
    CACHE_WRITE_TOKENS,
    MODEL,
    REASONING_FORM,
    CALLS_IN_TEXT,
}
