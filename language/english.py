"""The English word lists behind ranking. Other languages rank without them."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words("""
    a about after again all also am an and any are as at be because been before being both but by
    can cannot could did do does doing during each for from had has have having he her here hers
    herself him himself his how i if im in into is it its itself ive just me mine my myself no nor
    not of on or our ours ourselves she should so some such than that the their theirs them
    themselves then there these they this those to too until us very was we were what when where
    which while who whom whose why with would you your yours yourself
""")

NUMBERS = _words("two three four five six seven eight nine ten twice first second third")
FRAMING = """
    kind type sort thing mention say tell talk discuss describe share conversation according based
    likely many much often long remember recall remind please
"""
"""Words that frame a question, and are not expected in its answer."""

FILLER = """
    actually anyway btw certainly course hey hmm lot must need now oh ok okay please quick
    quickly really remember reminder soon still sure thanks well yeah yes
"""
"""Words that two sayings of the same thing may differ in."""

BEARING = _words("was were had did will would he she they his her their before after until")
"""Stop words that change who or when a statement is about."""

CONJUNCTIONS = ("and", "but", "so", "because")
CLAUSE_END = re.compile(rf"[.,;:!?](?=\s|$)|\n|\s[–—-]\s|\s(?:{'|'.join(CONJUNCTIONS)})\s", re.I)
NEGATION = re.compile(r"\b(?:not|no|never|without|cannot)\b|n't\b")
CHANGE = re.compile(
    r"(?<![\w'])(?:no longer|any ?more|no more|never mind|these days|nowadays"
    r"|(?:not|\w+n't) (?:going|happening|doing|taking)|through with|cancel\w*|no-go"
    r"|enough (?:with|of)|no need|(?:drop|scrap|skip|ditch) the|stop \w+ing"
    r"|(?:ha(?:d|ve|s)|decided|me|going) to (?:stop|quit|drop|postpone|scrap|sell|give up|call)"
    r"|after all|instead(?! of)|turns out|used to|(?:is|are) (?:now|over|history|gone)|back on"
    r"|(?:\w+'(?:s|m|re)|is|are|am|me|us|came|come|went|been|it|call(?:ed|ing)) off"
    r"|ma[dk]e (?:it|that) (?=\W?\d|t[wh]|f[oi]|s[ie])\S+|(?:scratch|cancel|forget) (?:it|that)"
    r"|g[ia]ven? up|giving up|fell through|(?:back|pull)ed out|broke up|split up|got rid|done with"
    r"|(?:went|gone|\w+'[sm]|is|am) (?:up|down|back) to|pushed back|passed away|won't be"
    r"|bumped|moved|left|lost|sold|quit|ended|died|resigned|weaned|halved|doubled"
    r"|(?:cancel|stop|postpon|reschedul|scrap|drop|discontinu|abandon|ditch|shelv)[lp]?(?:ed|ing)"
    r"|(?:chang|switch|updat|increas|decreas|reduc|rais|lower|extend|shorten|replac|delay|upgrad"
    r"|downgrad|revis)ed)\b"
)
"""In lower case: words by which people say that something is not as it was."""

_IRREGULAR = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought
    catch:caught choose:chose,chosen come:came draw:drew,drawn drink:drank,drunk drive:drove,driven
    eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought find:found fly:flew,flown
    forget:forgot,forgotten get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown
    hang:hung hear:heard hide:hid,hidden hold:held keep:kept know:knew,known lead:led learn:learnt
    lend:lent lose:lost make:made mean:meant meet:met pay:paid ride:rode,ridden run:ran say:said
    see:saw,seen seek:sought sell:sold send:sent shoot:shot show:shown sing:sang,sung sit:sat
    sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam
    take:took,taken teach:taught tell:told think:thought throw:threw,thrown wake:woke wear:wore,worn
    win:won write:wrote,written
    child:children,kid,kids foot:feet man:men tooth:teeth woman:women wife:wives
    mother:mom,mum,mommy,moms father:dad,daddy,dads grandmother:grandma grandfather:grandpa
    favorite:favourite,favourites,fav,fave color:colour,colours movie:film,films
    picture:pic,pics birthday:bday boyfriend:bf girlfriend:gf
"""
BASE_FORMS = {
    form: base
    for base, _, forms in (entry.partition(":") for entry in _IRREGULAR.split())
    for form in forms.split(",")
}
"""Irregular and informal forms, which a stemmer cannot connect to their word."""

PAST_FORMS = _words("was were had went got took made saw bought met won ran found began left")
