"""The word lists behind tokens and sentence ends."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Abbreviations that lead into what follows, so they never end a sentence.
TITLES = _words(
    "Mr Mrs Ms Mx Messrs Dr Drs Prof Rev Fr Hon Pres Gov Sen Sens Rep Reps Gen Col Maj Capt Lt Sgt "
    "Cpl Pvt Adm Cmdr Brig Supt Det Insp Mt Ft Attn vs cf viz v "
    "Hr Fa Mme Mlle Sra Srta Dra Dott Ing Dipl bzw vgl ggf inkl zzgl evtl sog"
)
ABBREVIATIONS = TITLES | _words(
    "Inc Corp Co Cos Ltd Bros Pty Assn Dept Univ Govt Jr Sr Esq St Ste Ave Blvd Rd Hwy Ph.D "
    "etc approx incl excl esp dept govt eg ie Jan Feb Aug Sep Sept Oct Nov Dec Tues Thurs "
    "Ala Ariz Calif Colo Conn Fla Ga Kan Ky Md Mich Minn Mont Neb Nev Okla Tenn Va Vt Wis Wyo "
    "Str Mio Mrd usw Okt Dez"
)
# These may be ordinary words too, and are abbreviations only before a number.
BEFORE_NUMBER = _words(
    "No Nos Nr Vol Vols Fig Figs Eq Eqs Eqn Tab Art Sec Sect Ch Chap Para Ref Refs Pt Ver Op Est "
    "Rs Apt Rm Fl Bldg Rte Tel Ext Acct Inv Abs Abb Kap Bd Mar Apr Jun Jul Mon Tue Wed Thu Fri "
    "no nos nr vol vols fig figs eq eqs sec ch chap para ref pp p c ca ver est apt tel ext max min"
)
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
