from tests.tools_app.company.test_erasure import erase, everything
from tools_app.people.sign_on import links


def test_nothing_stays_of_what_the_provider_said(browser, finance, tmp_path):
    browser.sign_on(groups=["finance", "ninas-own-team"], given_name="Nina")
    links.issue(browser.user)
    assert "id-of-nina" in everything(tmp_path)

    erase("nina", "--noinput")

    assert "nina" not in everything(tmp_path)
    assert browser.user is None
