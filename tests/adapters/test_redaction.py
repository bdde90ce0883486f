from agents_app.adapters.redaction import Redactor


def test_a_secret_is_masked_inside_other_words_and_in_any_case():
    assert Redactor(["s3cr"]).text("user_S3CR") == "user_[secret]"


def test_a_short_key_that_may_be_a_word_is_masked_only_as_that_word():
    redactor = Redactor(["EMPTY", "sk-live/0123456789"], "[key]", may_be_words=True)
    assert redactor.text("EMPTY is empty, NONEMPTY") == "[key] is empty, NONEMPTY"
    assert redactor.text("?key_sk-live%2F0123456789") == "?key_[key]"
