"""The word lists behind tokens and sentence ends."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Abbreviations that lead into what follows, so they never end a sentence.
TITLES = _words(
    "Mr Mrs Ms Mx Messrs Dr Drs Prof Rev Fr Hon Pres Gov Sen Sens Rep Reps Gen Col Maj Capt Lt Sgt "
    "Cpl Pvt Adm Cmdr Brig Supt Det Insp Mt Ft Attn vs cf viz v "
    "Hr Fa Mme Mlle Sra Srta Dra Dott Ing Dipl bzw Vgl vgl ggf inkl zzgl evtl sog"
)
ABBREVIATIONS = TITLES | _words(
    "Inc Corp Co Cos Ltd Bros Pty Assn Dept Univ Govt Jr Sr Esq St Ste Ave Blvd Rd Hwy Ph.D "
    "etc approx incl excl esp dept govt eg ie Jan Feb Aug Sep Sept Oct Nov Dec "
    "Ala Ariz Calif Colo Conn Fla Ga Kan Ky Md Mich Minn Mont Neb Nev Okla Tenn Va Vt Wis Wyo "
    "Tue Tues Thur Thurs Fri Str Mio Mrd usw Okt Dez"
)
# These may be ordinary words too, and are abbreviations only before a number.
BEFORE_NUMBER = _words(
    "No Nos Nr Vol Vols Fig Figs Eq Eqs Eqn Tab Art Sec Sect Ch Chap Para Ref Refs Pt Ver Op Est "
    "Rs Apt Rm Fl Bldg Rte Tel Ext Acct Inv Abs Abb Kap Bd Mar Apr Jun Jul Mon Wed Thu "
    "no nos nr vol vols fig figs eq eqs sec ch chap para ref pp p c ca ver est apt tel ext max min"
)
# After these, a full stop ends a sentence only before a capital: "5 min. later", "Tel. +47".
SHORT_FORMS = _words("Tel Fax Mob tel min mins hr hrs yr yrs oz lb lbs ft sq ff max avg misc resp")
# What may follow the last dot of a site's or a file's name. Most pairs of letters may too.
NAME_ENDINGS = _words(
    "com org net edu gov mil int info biz app dev xyz tech online "
    "txt pdf doc docx xls xlsx ppt pptx csv tsv json jsonl xml html htm css php asp aspx jsx tsx "
    "yaml yml toml ini cfg conf log sql exe dll bat jar java cpp zip tar rar "
    "jpg jpeg png gif svg bmp tif tiff mp3 mp4 wav mov avi rtf wpd eml msg"
)
TWO_LETTER_WORDS = _words(
    "am an as at be by do go he hi if in is it me my no of oh ok on or so to up us we"
)
# Prefixes that keep their hyphen in OntoNotes and Universal Dependencies: e-mail, co-founder.
PREFIXES = _words(
    "e u x agro ante anti arch bi bio co counter cross cyber de eco ex extra inter intra macro "
    "mega micro mid mini multi neo non over pan para peri post pre pro pseudo quasi re semi socio "
    "sub super tri ultra un uni vice"
)
# A line that starts with one of these is a sentence, and not a title, a greeting or a list's item.
SUBJECTS = _words("I We He She They")
# After an abbreviation a capital proves nothing ("the U.S. Senate"), but these words do.
OPENERS = _words(
    "The A An This That These Those There Here I He She It They We You His Her Its Their Our My "
    "Your But And So Yet However Also Still Instead Otherwise Meanwhile Then Now Later Afterwards "
    "In On At As By For From With If When While After Before Since Because Although Though Despite "
    "What Why How Who Where Nobody Nothing None Everyone Everybody Everything Someone Somebody "
    "Something Anyone Some Many Most Both Each Every All Please Thanks Thank Let Do Did Does Is Are"
)
# No line of a list, an address or a title ends with one of these.
DANGLING = _words(
    "the a an of and or but nor to in on at by for from with as into than that which whose "
    "its their our your my is are was were has have had & der die das und von de la le el et y"
)
GREETINGS = _words("Hi Hello Hey Dear Good Thanks Thank Many Best Kind With Cheers Sent")
# "5 p.m. Monday" goes on.
AFTER_TIME = _words(
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April May "
    "June July August September October November December Eastern Central Mountain Pacific"
)
# German writes an ordinal with a full stop: "am 3. Oktober".
BEFORE_ORDINAL = _words(
    "am im vom zum zur beim bis ab seit der die das den dem des ihrem ihren seinem seinen"
)
AFTER_ORDINAL = _words(
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember "
    "Jahrhundert Jahrhunderts"
)
# Parts of a name that are not the name when they stand alone.
PARTICLES = _words("al bin da de del della den der di du el ibn jr la le of sir sr st the van von")
COMPANY_FORMS = _words("ab ag as asa bv co company corp corporation gmbh inc llc llp ltd nv plc sa")
# Names that, in small letters, are far more often ordinary words.
ALSO_WORDS = _words(
    "amber an apple april art august baker bank bell best bill black block bob brown bush can case "
    "chase chip cook cross dawn day do drew faith field ford frank gap gates general good grace "
    "grant gray green grey guy hall he hill hope house hunt in is it jack job jobs joy just key "
    "king lane law little long love low major man march mark may miles more new next nice no north "
    "on or orange page park pat pay ping post price ray read reading rice rich rob rock rose sale "
    "shell short small so south square stone strong sue summer sun swift target time to total "
    "turkey us visa ward way west white who will wise wood word young zoom"
)
