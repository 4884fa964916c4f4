"""The small vocabularies of health tables, in English and the commonest other languages of their publishers."""

import re
import unicodedata
from collections.abc import Sequence

from .labels import normalise_text

Vocabulary = re.Pattern[str]

AREA, SEX, AGE, YEAR = "area", "sex", "age", "year"
TOTAL, UNKNOWN, MALE, FEMALE = "Total", "Unknown", "Male", "Female"


def letters(text: str) -> str:
    """Only the words and numbers of a text, in lower case and without accents."""
    if text.isdecimal():
        return text
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", normalise_text(text)) if not unicodedata.combining(c))
    return normalise_text(re.sub(r"[\W_]+", " ", re.sub("['’]", "", unaccented).replace("&", " and ")))


def heading_words(heading: str) -> str:
    """As `letters`, with AgeGroup and pop2020 taken apart, and note marks dropped."""
    unmarked = re.sub(r"\[[^\]]*\]|\(note[^)]*\)", " ", heading, flags=re.IGNORECASE)
    return letters(re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID\b)|(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])", " ", unmarked))


def any_of(words: str) -> Vocabulary:
    """Matches any of the comma-separated words or phrases, whole."""
    return re.compile(rf"\b(?:{'|'.join(word.strip() for word in words.split(','))})\b")


_SUM = (
    "(?:(?:sub|grand|row|column) ?)?totals?, totale?s?, totaal, totalt, insgesamt, gesamt, zusammen, ensemble,"
    "summary, overall, sum"
)
_EVERYTHING = (
    "all (?:ages?|age groups|persons|people|sexes|genders|races|years|areas|counties|districts|regions|groups)\\b.*,"
    "both(?: sexes| genders)?, males? (?:and )?females?, females? (?:and )?males?, men and women, statewide,"
    "m (?:and )?f, f (?:and )?m, hommes et femmes, beide geschlechter, hombres y mujeres,"
    "ambos(?: (?:los |os )?sexos)?, todas as idades, todas las edades, tous ages"
)
TOTAL_WORDS = any_of(f"{_EVERYTHING}, {_SUM}")
_TOTAL_ALONE = any_of("all, any, alle, tous, todos, todas, t, tot, persons?, people, combined, mf")
UNKNOWN_WORDS = any_of(
    "unknown, unk, missing, unspecified, unassigned, unallocated, undetermined, indeterminate,"
    "not (?:stated|known|specified|reported|recorded|given|available), ignorad[oa]s?, desconocid[oa]s?, inconnue?s?,"
    "unbekannt, onbekend, no especificad[oa], nao informad[oa]"
)
_UNKNOWN_ALONE = any_of("ns, na, n a, nk, u, ign, null, none")
MALE_WORDS = any_of("males?, men, man, boys, masc, masculin[oe]?, hommes?, hombres?, homens, mannlich, manner, mannen")
FEMALE_WORDS = any_of(
    "females?, wom[ae]n, girls, fem, fem[ie]nin[oe]?, femmes?, mujer(?:es)?, mulheres, weiblich, frauen, vrouwen"
)
_NOTE = re.compile(
    r"\W*(sources?|notes?|footnotes?|caveats?|fontes?|notas?|fuente|quelle|data ?(set|source)|table|generated|"
    r"downloaded|exported|created|copyright|last updated)\b|\s*([*†‡#©^~]|\[\w{1,3}\] |\d\. |---)",
    re.IGNORECASE,
)

# What a column's heading says that it holds.
SEX_HEADING = any_of("sex, gender, sexo, sexe, sesso, geschlecht, geslacht")
AGE_HEADING = any_of(r"age, ages, age(?:gr|cat|band|cl)\w*, idade, etaria, edad, alter\w*, leeftijd, eta")
YEAR_HEADING = any_of("years?, yr, ano, anno, annee, jahr, jaar, period[eo]?, time ?period, time, date")
PERIOD_HEADING = any_of(
    r"(?:(?:calendar|data|time|report\w*|diagnosis|death|dx) ?)?(?:years?|yr|ano|anno|annee|jahr|jaar|period[eo]?)"
    "(?: of (?:death|diagnosis))?"
)
CODE_HEADING = any_of(
    r"\w*fips\w*, geo ?id, \w*code, codigo, cod, cd, mnemonic, \w*key, id, codgeo, ibge, ags, insee, zcta"
)
AREA_HEADING = any_of(
    r"\w*fips\w*, geo ?id, geo, geograph\w+, area\w*, county\w*, counties, ctyname, district\w*, distrito, tracts?, "
    r"municip\w+, mun, zip\w*, zcta, postcode, wards?, parish, borough, [lm]soa, lad, local authority, location, place,"
    r"city, town, commune, departe?mento?, kreis, gemeinde, nuts, mnemonic, region\w*, state\w*, provinc\w+, country"
)
PARENT_HEADING = any_of(r"state\w*, st, region\w*, provinc\w+, uf, country")
POPULATION_HEADING = any_of(
    r"pop\w*, \w*pop, poblacion, residents, inhabitants, habitantes, einwohner\w*, bevolk\w+, denom\w*, at risk,"
    r"person ?(?:years?|yrs|time), pyrs?, pyears"
)
MAYBE_POPULATION_HEADING = any_of("births, nascidos, persons, people, tested, sample, total, n")
CASES_HEADING = any_of(
    r"\w*cases?, casos, cas, falle, deaths?, obitos?, defunciones, deces, todesfalle, events, observed, numerator,"
    "admissions, hospitali[sz]ations, visits, registrations, notifications, diagnoses, positives?"
)
MAYBE_CASES_HEADING = any_of("counts?, n, num, number, freq, frequency, (?:obs )?value, anzahl")
PERSON_YEARS_HEADING = any_of("person ?(?:years?|yrs|time), pyrs?, pyears, py")
HEAD_COUNT_HEADING = any_of("average, avg, mean, annual, mid, midyear, census, acs, estimate")
EVENTS_HEADING = any_of("births, nascidos, deliveries, tested, tests, samples?, screened")
RESIDENTS_HEADING = any_of(r"pop\w*, \w*pop, poblacion, residents, inhabitants, habitantes, einwohner\w*, bevolk\w+")
YEARLY_AVERAGE_WORDS = any_of("average, avg, mean, annual, yearly, per year")
NOT_A_COUNT_HEADING = any_of(
    r"rates?, taxa, tasa, taux, per \d+, percent\w*, pct, proportion, share, ratio, smr, sir, expected, margin, moe,"
    r"error, se, ci, [lu]c[il], lower, upper, limit, confidence, rank, index, mean, median, average, density, sq,"
    r"km, lat, latitude, lon, long, lng, longitude, x, y$, easting, northing, fid, objectid"
)
SUBJECT_HEADING = any_of(
    r"diseases?, causes?, causa, conditions?, diagnosis, icd, cid, cancer, site, indicator, measure, metric, outcome,"
    r"variable, statistic, topic, unit, pathogen"
)
DISEASE_HEADING = any_of(
    r"diseases?, causes?, causa, conditions?, diagnosis, diag, dx, icd, cid, cancer, (?:primary |tumou?r |^)site$,"
    "indicator, pathogen, organism, illness, doenca, agravo, enfermedad, diagnostico, maladie, krankheit"
)
# These make a heading an attribute of the disease, as in 'diagnosis date' or 'underlying conditions'.
DISEASE_ATTRIBUTE_HEADING = any_of(
    "date, dt, data, fecha, year, yr, month, week, age, status, stage, grade, severity, basis, method, source, place,"
    "county, hospital, facility, (?:underlying|other|medical|chronic) conditions?, secondary, history, version, rates?,"
    "cases, deaths, count, confirmed, flag, id"
)
MEASURE_HEADING = any_of("measure, metric, variable, statistic, unit")
SUBANNUAL_HEADING = any_of("week, month, quarter, mes, mois, monat, woche, trimestre")
TIME_HEADING = any_of("period, date, day, time")
PART_OF_YEAR_HEADING = re.compile(f"{SUBANNUAL_HEADING.pattern}|{any_of('period, date, day').pattern}")
LEVEL_HEADING = any_of(r"(?:area|geo\w*|location|region) (?:type|level), level, sumlev")
WIDER_PLACES = any_of("state, regions?, country, nation, national, province, united states, england, kingdom")
RATE_WORDS = any_of(r"rates?, taxas?, tasas?, taux, per \d+, percent\w*")
GROUP_HEADING = any_of(r"races?, raca, ethnic\w*, hispanic, origin")
REMARK_HEADING = any_of(r"(?:foot)?notes?, flags?, comments?, remarks?, caveats?, status")


def is_total(label: str) -> bool:
    """For a stratum's label. An area needs `TOTAL_WORDS`, because a place can be called T."""
    words = letters(label)
    return bool(TOTAL_WORDS.search(words) or _TOTAL_ALONE.fullmatch(words))


def is_unknown(label: str) -> bool:
    if label.isdecimal():
        return False
    words = letters(label)
    return not words or bool(UNKNOWN_WORDS.search(words) or _UNKNOWN_ALONE.fullmatch(words))


def is_note(text: str) -> bool:
    """Whether a cell is a title or a footnote rather than an area."""
    return bool(_NOTE.match(text)) or text.rstrip().endswith(":") or len(text) > 100


def sex_of(label: str) -> str | None:
    words = letters(label)
    if words == "m" or MALE_WORDS.fullmatch(words):
        return MALE
    return FEMALE if words in ("f", "w") or FEMALE_WORDS.fullmatch(words) else None


def sexes_of(labels: Sequence[str]) -> list[str | None]:
    """Beside H, for hombres or hommes, an M is mujeres."""
    initials = {letters(label) for label in labels}
    known = {"h": MALE, "m": FEMALE if "h" in initials else MALE, "v": FEMALE}
    return [known.get(letters(label)) or sex_of(label) for label in labels]
