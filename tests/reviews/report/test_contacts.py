"""What the mask hides, and the near misses that it leaves. Every contact here is made up."""

import pytest

from aspectgraph.reviews.report.contacts import MASK, masked

# The contact stands between bars.
CONTACTS = [
    "Write to |name@ me.com|.",
    "|jo @gmail.com|",
    "It is |jo @ example.co.uk| now.",
    "|jo@gmail,com|",
    "|jo@example,com|",
    "|JO@GMAIL. COM|",
    "Try |jo@gmail| instead.",
    "|jo at gmail.com|",
    "I am |jo.b at hotmail.co.uk|.",
    "Email me at |jo at example.com|.",
    "|jo at example dot com|",
    "|jo@example.shop|",
    "|415&nbsp;555&nbsp;2671|",
    "|415\xa0555\xa02671|",
    "|415.555.2671|",
    "|4155552671|",
    "|06.12.34.56.78|",
    "|06 12 34 56 78|",
    "|612 345 678|",
    "|9123-4567|",
    "|0800-123450|",
    "Call |91234567|",
    "Please call me back on |612345678|.",
    "My number is |91234567|.",
    "WhatsApp: |91234567|",
    "Tel. |2500-3000|",
    "|+6591234567|",
    "Cancel my order. |9876543210|",
    "row 2, id |9876543210|",
]
NEAR_MISSES = [
    "It cost 1500-2000 euros.",
    "They quoted $1250-1375, or 1.500 - 2.000 elsewhere.",
    "It was 1234-1456 euros, then 19.99-29.99.",
    "Open 09.00 - 17.00, or 0900-1700.",
    "I called 09.00 - 17.00 and on 12/03/2024.",
    "We stayed 12.03.2024 - 15.03.2024, 12/03/24-15/03/24 and 12/03 - 15/03/2024.",
    "From 2024-03-12 - 2024-03-15, and 03/2019-04/2024.",
    "Order 123456789 never came.",
    "row 2, id 123456789",
    "My order number is 107-4550-8801, or order #1066516740.",
    "Busy 08.30-11.30 until 12/14/21. 12/20/21 was calm.",
    "1000-2000",
    "1000-1999",
    "10 000 - 20 000",
    "Our dinner @ 7.30 was awful.",
    "Dinner@7.30 and 2 beers@4.50.",
    "I bought it at amazon.com last week.",
    "Thanks @united.It was fine.",
    "We met at Gmail. Come again.",
]


@pytest.mark.parametrize("case", CONTACTS)
def test_a_contact_is_masked_and_nothing_else(case):
    before, contact, after = case.split("|")
    assert masked(before + contact + after) == before + MASK * len(contact) + after


@pytest.mark.parametrize("text", NEAR_MISSES)
def test_what_only_looks_like_a_contact_stays(text):
    assert masked(text) == text
