"""What redaction finds and spares, and what `select` and `hide` make of JSON."""

import json

import pytest

from tests.tools_app.shaping.conftest import ALL, CARD, EMAIL, IBAN
from tools_app.agents.shaping import LEFT_OUT, Shaping
from tools_app.agents.shaping.document import Withheld


def shaped(text, **setting):
    return Shaping.of(setting).result(text)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"Paid by {CARD}.", "Paid by [card]."),
        ("4111 1111 1111 1111 123 or 5555-5555-5555-4444", "[card] 123 or [card]"),
        ("3782 822463 10005, 30569309025904, 4222222222222, 2223003122003222", "[card], [card], [card], [card]"),
        ("4111\u00a01111\u00a01111\u00a01111 and 4111 - 1111 - 1111 - 1111", "[card] and [card]"),
        (f"5000 {CARD} 12/29, 7,{CARD},x", "5000 [card] 12/29, 7,[card],x"),
        (f"card{CARD} 卡号{CARD}。 card_{CARD}", "card[card] 卡号[card]。 card_[card]"),
        (f"LIKE '%{CARD}%'", "LIKE '%[card]%'"),
        (f"{IBAN}, de89 3704 0044 0532 0130 00 and GB82 WEST 1234 5698 7654 32 EUR", "[iban], [iban] and [iban] EUR"),
        (f"<{EMAIL}>, 'o'neil+a@b.co.uk', jörg@müller.example.", "<[email]>, '[email]', [email]."),
        ("/find?to=ada%40example.com&n=4111%201111%201111%201111", "/find?to=[email]&n=[card]"),
        ("AD1200012030200359100100-1", "[iban]-1"),
        ("<b>ada&#64;example.com</b>", "<b>[email]</b>"),
        (rf'"a\n{CARD}\n{EMAIL}\tada\u0040example.com j\u00f6rg@x.de"', r'"a\n[card]\n[email]\t[email] [email]"'),
    ],
)
def test_it_is_found_however_it_is_written(text, wanted):
    assert shaped(text, redact=ALL) == wanted.replace("[", "[redacted-")


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112 and DE89370400440532013001 fail their checks",
        "1700000000004, 1234567890123452 and 20261231120000008 pass Luhn's, and begin as no card does",
        f"9{CARD}, {CARD}0000 and 0.{CARD}",
        "+49 171 1234 5678, 402-1234567-1234567, 2026-12-31 18:00",
        f"0b9fd2aa-4111-1111-1111-1111abcdef01 and ab{CARD}cdef0123456789",
        "4006381333924, an article's bar code that passes Luhn's",
        "0000be68-5390-0754-7034-abcdefabcdef, a UUID in which an IBAN's check passes",
        "react@18.2.0, logo@2x.png, @ada, root@localhost",
    ],
)
def test_ordinary_ids_are_spared(text):
    assert shaped(text, redact=ALL) == text


def test_only_the_kinds_that_are_named_are_replaced():
    passes_for_a_card = "DE95 4111 1111 1111 1111 00"

    assert shaped(f"{passes_for_a_card} {EMAIL}", redact=["card"]) == f"{passes_for_a_card} {EMAIL}"
    assert shaped(f"{CARD} {passes_for_a_card}", redact=["iban"]) == f"{CARD} [redacted-iban]"


def test_json_stays_json_and_no_two_fields_get_one_name():
    value = {"n": [int(CARD), float(CARD), 5], "by": {EMAIL: 1, "b@x.de": 2}, "inner": json.dumps({"n": int(CARD)})}

    assert json.loads(shaped(json.dumps(value), redact=ALL)) == {
        "n": ["[redacted-card]", "[redacted-card]", 5],
        "by": {"[redacted-email-1]": 1, "[redacted-email-2]": 2},
        "inner": '{"n": "[redacted-card]"}',
    }
    assert shaped(f'{{"n":{CARD}}}\n{{"n":1}}\n', redact=ALL) == '{"n":"[redacted-card]"}\n{"n":1}\n'


@pytest.mark.parametrize("setting", [{"redact": ALL}, {"hide": ["x"]}, {"select": "{n: n}"}])
def test_numbers_keep_their_digits(setting):
    text = '{"n":[1.10,1.1,0.12345678901234567890123,1E400,123456789012345678901234567890,true,null,{},[]]}'

    assert shaped(text, **setting) == text


def test_select_can_compute_with_those_numbers():
    assert shaped("[1.50,2.50,0.10]", select="[sum([?@ > `1`]), max(@)]") == "[4.0,2.50]"


def test_hide_reaches_any_depth_in_any_case_and_json_inside_text():
    text = r'[{"a":{"SSN":1,"ssn":2,"ss\u006e":3,"b":"{\"ssn\":4,\"c\":1.0}"},"owner":[{"id":5}],"id":6}]'

    assert shaped(text, hide=["ssn", "owner.id"]) == r'[{"a":{"b":"{\"c\":1.0}"},"owner":[{}],"id":6}]'


def test_select_cannot_carry_a_hidden_field_out_but_can_filter_by_it():
    text = '[{"name":"a","secret":true},{"name":"b","secret":false}]'

    assert shaped(text, select="[*].*", hide=["secret"]) == '[["a"],["b"]]'
    assert shaped(text, select="[?!secret]", hide=["secret"]) == '[{"name":"b"}]'


def test_a_filter_by_one_id_does_not_bring_back_a_hidden_id_inside_another_field():
    text = '[{"id":1,"owner":{"id":7,"name":"a"}}]'

    assert shaped(text, select="[?id == `1`].*", hide=["owner.id"]) == '[[1,{"name":"a"}]]'


@pytest.mark.parametrize("text", ["words", '{"ssn": 1', '{"a":1}\n{"a":2}', "[" * 5000 + "]" * 5000], ids=range(4))
def test_what_cannot_be_read_is_withheld(text):
    with pytest.raises(Withheld):
        shaped(text, hide=["ssn"])


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("No such customer.", "No such customer."),
        ("The SSN 123 is taken.", f"The SSN {LEFT_OUT}"),
        ("Bad: {'name': 'Ada'}", f"Bad: {LEFT_OUT}"),
        ("Bad: Customer(tax='1')", f"Bad: {LEFT_OUT}"),
        ("Bad: <a>1</a>", f"Bad: {LEFT_OUT}"),
        ('Bad: {"ssn": 1, "name": "Ada"}', 'Bad: {"name":"Ada"}'),
    ],
)
def test_a_message_ends_where_a_hidden_field_may_begin(message, wanted):
    assert Shaping.of({"hide": ["ssn"]}).message(message) == wanted
