-- One expression a line. Its type, and its value on every awkward row, must be those that Spark gives.
-- Casts
CAST(n AS INT)
CAST(n AS BIGINT)
CAST(n AS TINYINT)
TRY_CAST(n AS INT)
CAST(n AS DOUBLE)
TRY_CAST(n AS DOUBLE)
CAST(CAST(n AS FLOAT) AS DOUBLE)
CAST(n AS DECIMAL(6,2))
CAST(n AS BOOLEAN)
CAST(x AS INT)
CAST(x AS BIGINT)
CAST(x AS SMALLINT)
TRY_CAST(x AS INT)
CAST(CAST(n AS DOUBLE) AS INT)
CAST(CAST(n AS DOUBLE) AS STRING)
CAST(x AS STRING)
CAST(CAST(x AS FLOAT) AS STRING)
CAST(x AS DECIMAL(10,2))
CAST(x AS BOOLEAN)
CAST(i AS INT)
TRY_CAST(i AS INT)
CAST(i AS DECIMAL(4,1))
CAST(i * 0.5 AS INT)
CAST(i * 0.1 AS DOUBLE)
CAST(i * 0.01 AS STRING)
CAST(b AS INT)
CAST(b AS STRING)
CAST(w AS DATE)
CAST(w AS TIMESTAMP)
CAST(n AS DATE)
CAST(t AS STRING)
CAST(d AS STRING)
CAST(t AS DATE)
CAST(t AS BIGINT)
CAST(t AS DOUBLE)
CAST(d AS INT)
CAST(a AS STRING)
CAST(z AS INT)
-- Comparison and logic
n >= 0
n >= 0.0
n = i
n < x
n = TRUE
i > 0.5
i >= -2.5
i < 2.5
i = 3.0
i = 2.5
0.5 < i
x = 0.3
x > i
i = '3'
b = 1
b = i
x <=> NULL
z = 1
z IS NULL
z = z
NOT z
s < 'b'
d > '2020-02-01'
d < t
t >= w
i BETWEEN 0 AND 200
i BETWEEN -2.5 AND 3.5
x NOT BETWEEN 0 AND 2.5
n BETWEEN 0 AND 1.6
i BETWEEN NULL AND 3
i IN (1, 3, NULL)
i IN (1.0, 3.5)
i IN ('3', 'x')
x IN (0, 0.3, 2.5)
x IN ('2.5', '3')
n IN (1, 1.5)
s NOT IN ('a', 'L\'Aquila')
i IN (x, 3)
d IN ('2020-02-29', DATE '1970-01-01')
d IN (DATE '2020-02-29', DATE '1970-01-01')
b IN (TRUE)
z IN (1, 2)
b AND i > 0 OR x < 0
b IS NOT TRUE
i = x IS NULL
b = b IN (TRUE)
NOT i = 3
NOT NOT b
z + 1 IN (1, 2)
i IS DISTINCT FROM 3
COALESCE(x > 0.0, TRUE)
COALESCE(i, x, 0)
COALESCE(i, 0.5)
COALESCE(x, s)
COALESCE(z, 1)
CASE WHEN i > 0 THEN 1 WHEN b THEN 2.5 END
CASE s WHEN 'a' THEN 1 ELSE 0 END
IF(b, s, i)
nullif(i, 3)
nvl2(s, 1, 2)
least(i, x, 2)
greatest(CAST(n AS DOUBLE), 1)
least(CAST(n AS DOUBLE), 1)
greatest(s, w)
greatest(i, 0.5)
isnan(n)
typeof(i + 1.5)
-- Arithmetic
i + 1
i * i
-i
abs(i)
abs(n)
CAST(i AS INT) * 2000000000
i / 10
x / 10
x / i
1 / 0
i / 100.0
(i - 3.0) / 7.0
i * 0.1 + 0.2
0.1 + 0.2 = 0.3
n + 1
z + 1
i % 3
i % -2
7 % i
i % 0.4
x % 1
x % 0.1
7 % x
pmod(i, 3)
pmod(x, 3)
i DIV 2
i DIV -1
floor(x)
ceil(x)
floor(n)
floor(i / 4.0)
ceil(i / 4.0)
round(x)
round(x, 2)
round(x, -1)
bround(x)
bround(x, 2)
round(i, -1)
bround(i, -1)
round(i / 8.0, 2)
sqrt(x)
sign(x)
rint(x)
pow(i, 2)
~ pow(2, CAST(n AS DOUBLE))
~ pow(x, 0.5)
~ ln(x) + log1p(x)
~ log(2, i) + log2(i)
floor(log10(i))
~ exp(x) + expm1(x) + cbrt(x)
~ sin(x) + cos(x) + tan(x) + atan(x) + pi() + e()
~ asin(x) + acos(x) + degrees(x) + radians(x)
-- Text
concat(lower(s), upper(s), initcap(s))
concat(trim(n), '|', ltrim(n), '|', rtrim(n))
btrim(s, 'a ')
length(s) + octet_length(s) * 100
length(x)
ascii(s)
reverse(s)
substring(s, 2, 3)
substring(s, -3, 2)
substring(s, 0, 2)
substring(s, i)
substring(s, 2, i)
substring('abcdef', i, 2)
left(s, i)
right(s, 2)
right(s, i)
instr(s, 'a')
instr(s, n)
locate('/', s)
contains(s, n)
contains('a1', n)
startswith(s, 'a') OR endswith(s, '0')
replace(s, 'a', '$0')
replace(s, '/')
translate(s, 'ab/', 'X')
lpad(s, 4, 'xy')
rpad(s, 4)
repeat(s, 2)
substring_index(s, '/', 1)
substring_index(s, '/', -2)
split_part(s, '/', 2)
split_part(s, '/', -1)
s || i || b
concat_ws('-', s, i, split(s, '/'))
'a\%\d\u00e9\n' || 'L''A' || '\u0024{x}'
-- Patterns
s LIKE '%/_0'
s NOT LIKE 'a%'
s ILIKE 'A%'
s LIKE '%\_%'
s RLIKE '^[A-Z]*$'
s RLIKE '^\\d+/\\d+$'
s RLIKE '^\\w+$'
s RLIKE '\\s'
s RLIKE '^.+$'
s RLIKE '^a\\z'
s RLIKE '(?i)^[a-c]+$|É'
s RLIKE '(?iu)É'
s RLIKE '(?m)^b$'
s RLIKE '^\\p{Alpha}+$'
s RLIKE '^\\p{L}+$'
s RLIKE '[[:digit:]]'
s RLIKE '^[\\w&&[^b]]+$'
s RLIKE '[^\\d\\s/-]'
s RLIKE '\\Q.b\\E'
s RLIKE '^(?!a).*(?<=0)$'
s RLIKE '(.)\\1'
s RLIKE '^a++a'
s RLIKE '\\bb'
s RLIKE ''
x RLIKE '^[0-9]+\\.0$'
i RLIKE '^[0-9]{1,3}$'
regexp_extract(s, '^(\\d+)/(\\d+)$', 2)
regexp_extract(s, '[a-z]+$', 0)
regexp_extract(s, '(x)?a')
regexp_extract_all(s, '(\\d)0')
regexp_count(s, 'a')
regexp_replace(s, '(\\d+)/(\\d+)', '$2x$1')
regexp_replace(s, 'a', '[$0]')
regexp_replace(replace(s, '😀'), 'a*', '\\$')
regexp_replace(s, '\\s+$', '')
split(s, '/')
split(s, '[/ ]+')
split(s, '')
split(s, '.')
split(s, '/', 2)
split(s, '(?=a)')
-- Dates
to_date(w)
to_date(w, 'yyyy-MM-dd')
to_date(w, 'd/M/yyyy')
to_date(w, 'dd MMM yy')
to_date(i, 'yyyyMMdd')
to_date(i)
to_timestamp(w)
try_to_timestamp(w)
to_timestamp(w, 'yyyy-MM-dd HH:mm:ss')
to_timestamp(w, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")
to_timestamp(w, 'M/d/yyyy h:mm a')
unix_timestamp(w)
date_format(t, 'EEE d MMMM yyyy hh:mm:ss.SS a')
date_format(w, 'yyyy-MM')
array(year(w), quarter(w), month(w), day(w), dayofweek(w), weekday(w), dayofyear(w), weekofyear(w))
array(hour(w), minute(t), second(t), EXTRACT(YEAR FROM d))
year(n)
datediff(w, d)
date_add(d, 30)
date_sub(t, 1)
d - 1
d + INTERVAL 1 YEAR
t - INTERVAL 36 HOURS
add_months(d, -13)
last_day(d)
trunc(d, 'MM')
date_trunc('week', t)
make_date(2021, i, 29)
-- Arrays
size(a)
size(z)
size(split(s, '/'))
a[0]
a[i]
split(s, '/')[1]
element_at(a, -1)
element_at(a, 3)
try_element_at(split(s, '/'), 2)
get(a, -1)
array_contains(a, 1)
array_contains(a, i)
array_contains(array('a', 'aa'), s)
array_join(split(s, '/'), '+')
array(array_min(a), array_max(a))
array_distinct(a)
concat(a, array(i))
a = array(1L, 2L)
exists(a, v -> v > 1)
forall(a, v -> v > 0)
forall(split(s, '/'), v -> CAST(v AS INT) > 0)
exists(split(w, ' '), v -> to_date(v) IS NOT NULL)
filter(a, v -> v % 2 = 1)
transform(a, v -> v / 10)
transform(a, v -> 1)
-- Wider forms of LIKE, IN and TRIM.
s LIKE '%c!_d%' ESCAPE '!'
s NOT LIKE 'a//%' ESCAPE '/'
s ILIKE 'A.B C#_D_' ESCAPE '#'
s LIKE ANY ('a%', '%/%')
s LIKE ALL ('a%', '%b')
s NOT LIKE ANY ('a%', '%b')
s NOT LIKE ALL ('a%', '%b')
NOT s LIKE ANY ('a%', '%b')
w LIKE concat('%', n, '%')
'abc' ILIKE concat(s, '%')
s LIKE NULL
(s, n) IN (('', '1'), ('a', ' 1 '))
(s, b) NOT IN (('a', FALSE), ('aa', TRUE))
trim(LEADING 'a0' FROM s)
trim(TRAILING 'a0' FROM s)
trim('a' FROM s)
trim('a', s)
ltrim('0', n)
locate('a', s, 2)
locate(s, 'a banana', CAST(i AS INT) % 9)
position('a', s, 3)
replace(w, n, s)
i & 6
-- Codes and JSON.
bit_length(s)
chr(i)
levenshtein(s, n)
soundex(s)
soundex('Ashcraft') || soundex('Tymczak') || soundex('Pfister')
luhn_check(n)
luhn_check('79927398713')
find_in_set(s, 'aa,,a,ABC')
md5(s)
sha1(s)
sha2(s, 256)
regexp_substr(s, '[0-9]+')
regexp_instr(s, 'a')
get_json_object(j, '$')
get_json_object(j, '$.a')
get_json_object(j, '$.b.c[1]')
get_json_object(j, "$[0]['name']")
get_json_object(j, '$[1]')
json_array_length(j)
json_object_keys(j)
-- More maths.
~ sinh(x) + cosh(x / 2)
~ tanh(x)
~ cot(x)
~ atan2(x, i)
~ hypot(x, i)
nanvl(sqrt(x), 0)
factorial(i)
-- The clock, and distances in time.
current_date
datediff(current_date(), d)
year(now()) - year(d)
t <= current_timestamp
to_date(w) BETWEEN add_months(curdate(), -1200) AND current_date + INTERVAL 1 DAY
unix_timestamp() > i
year(current_date) IN (1999, 2000)
exists(split(w, ' '), v -> to_date(v) < current_date)
months_between(d, t)
months_between(w, d, false)
floor(months_between(current_date(), d) / 12)
timestampdiff(HOUR, t, d)
timestampdiff(MONTH, t, w)
timestampdiff(YEAR, d, t)
datediff(DAY, d, t)
timestampadd(MONTH, -13, t)
dateadd(DAY, 2, d)
CAST(d - to_date(t) AS INT)
d - to_date(t) > INTERVAL 30 DAYS
next_day(d, 'Sun')
from_unixtime(i % 10000000000)
from_unixtime(i % 10000000000, 'yyyy/MM')
timestamp_seconds(i % 10000000000)
timestamp_millis(i % 10000000000)
timestamp_micros(i % 10000000000)
array(unix_seconds(t), unix_millis(t), unix_micros(t), unix_date(d))
date_from_unix_date(i % 10000)
array(date_part('year', d), EXTRACT(WEEK FROM d), EXTRACT(DOY FROM t), datepart('DOW', w))
-- Arrays as sets.
array_except(split(s, '/'), array('1', 'a'))
array_except(a, array(1))
array_intersect(a, array(3, NULL, 1))
array_union(a, array(i))
arrays_overlap(a, array(1, 7))
array_remove(a, 3)
array_position(a, i)
array_compact(a)
array_size(a)
array_sort(a)
sort_array(a)
sort_array(split(s, '/'), false)
slice(a, 2, 2)
slice(a, -3, 2)
exists(a, v -> v = i)
forall(array('a', 'b'), v -> contains(s, v))
filter(split(w, '-'), v -> v < n AND b)
transform(a, v -> v + size(a))
exists(a, v -> NULL)
transform(split(w, ','), v -> split(v, '-'))
forall(array(1, 2), v -> v > 0)
from_json(j, 'array<string>')
from_json('["a", 1, [true]]', 'ARRAY<STRING>')
to_timestamp(w) - t < INTERVAL 36 HOURS
t - d > INTERVAL 1 DAY
d - to_date(t) >= INTERVAL 24 HOURS
d + INTERVAL 1 YEAR 2 MONTHS
d - INTERVAL 1 YEAR 2 MONTHS
t - INTERVAL 1 DAY 2 HOURS
-- Spark refuses these.
! exists(a, v -> v)
! i AND b
! b > 0
! b + 1
! d = 1
! year(i)
! size(s)
! least(s, i)
! COALESCE(b, s)
! b IN (1, 0)
! CASE WHEN i THEN 1 END
! CAST(i AS DATE)
! date_add(d, i)
! x DIV 2
! array_contains(a, s)
! length(a)
! x & 1
! md5(i)
! unix_seconds(d)
! timestamp_millis(x)
! array_except(a, array(s))
