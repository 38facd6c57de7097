--
-- PostgreSQL database dump
--

\restrict pch4Gl1pNVcbICBvXRcbjfgxfypQgy0YYqxiUIIMDV4h13EaYG6rNCL9iaEJoQ8

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1(); Type: FUNCTION; Schema: public; Owner: owner
--

CREATE FUNCTION public._tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "TimeZone" TO 'UTC'
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'postgres'
    SET extra_float_digits TO '3'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    AS $$
DECLARE o text; n text;
BEGIN
  IF TG_LEVEL = 'ROW' THEN
    BEGIN
      IF TG_OP <> 'INSERT' THEN o := ROW(OLD."id", OLD."note", OLD."amount", OLD."updated_at")::text; END IF;
      IF TG_OP <> 'DELETE' THEN n := ROW(NEW."id", NEW."note", NEW."amount", NEW."updated_at")::text; END IF;
    EXCEPTION WHEN OTHERS THEN
      IF TG_OP <> 'INSERT' THEN o := '';
        BEGIN o := o || ',' || left(substr(ROW(OLD."id")::text, 2), -1); EXCEPTION WHEN OTHERS THEN o := o || ',' || chr(92); END;
        BEGIN o := o || ',' || left(substr(ROW(OLD."note")::text, 2), -1); EXCEPTION WHEN OTHERS THEN o := o || ',' || chr(92); END;
        BEGIN o := o || ',' || left(substr(ROW(OLD."amount")::text, 2), -1); EXCEPTION WHEN OTHERS THEN o := o || ',' || chr(92); END;
        BEGIN o := o || ',' || left(substr(ROW(OLD."updated_at")::text, 2), -1); EXCEPTION WHEN OTHERS THEN o := o || ',' || chr(92); END;
        o := '(' || substr(o, 2) || ')'; END IF;
      IF TG_OP <> 'DELETE' THEN n := '';
        BEGIN n := n || ',' || left(substr(ROW(NEW."id")::text, 2), -1); EXCEPTION WHEN OTHERS THEN n := n || ',' || chr(92); END;
        BEGIN n := n || ',' || left(substr(ROW(NEW."note")::text, 2), -1); EXCEPTION WHEN OTHERS THEN n := n || ',' || chr(92); END;
        BEGIN n := n || ',' || left(substr(ROW(NEW."amount")::text, 2), -1); EXCEPTION WHEN OTHERS THEN n := n || ',' || chr(92); END;
        BEGIN n := n || ',' || left(substr(ROW(NEW."updated_at")::text, 2), -1); EXCEPTION WHEN OTHERS THEN n := n || ',' || chr(92); END;
        n := '(' || substr(n, 2) || ')'; END IF;
    END;
  END IF;
  INSERT INTO "public"._tailrace_trigger_cf5bd4_changes (tbl, layout, generation, op, old_row, new_row)
    VALUES (278001851157628, 249377094317705, 1, CASE WHEN pg_trigger_depth() > 1 THEN left(TG_OP, 1) ELSE lower(left(TG_OP, 1)) END, o, n);
  RETURN NULL;
END
$$;


ALTER FUNCTION public._tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1() OWNER TO owner;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: _tailrace_claims; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_claims (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    server text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    strategy text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_claims OWNER TO owner;

--
-- Name: _tailrace_errands; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_errands (
    id bigint NOT NULL,
    pipeline text NOT NULL COLLATE pg_catalog."C",
    sink text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    made_ms bigint NOT NULL,
    answered bigint NOT NULL,
    body bytea NOT NULL
);


ALTER TABLE public._tailrace_errands OWNER TO owner;

--
-- Name: _tailrace_keys; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_keys (
    owner bigint NOT NULL,
    idx bigint NOT NULL,
    k text NOT NULL COLLATE pg_catalog."C",
    hash bigint NOT NULL,
    stamp bigint NOT NULL,
    whole text NOT NULL
);


ALTER TABLE public._tailrace_keys OWNER TO owner;

--
-- Name: _tailrace_meta; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_meta (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);


ALTER TABLE public._tailrace_meta OWNER TO owner;

--
-- Name: _tailrace_notes; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_notes (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    body bytea NOT NULL,
    checksum text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_notes OWNER TO owner;

--
-- Name: _tailrace_outbox; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_outbox (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    items bigint NOT NULL,
    part bigint NOT NULL,
    bytes bigint NOT NULL,
    made_ms bigint NOT NULL,
    checksum text NOT NULL COLLATE pg_catalog."C",
    body bytea NOT NULL
);


ALTER TABLE public._tailrace_outbox OWNER TO owner;

--
-- Name: _tailrace_position_notes; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_position_notes (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    sink text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    checksum text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_position_notes OWNER TO owner;

--
-- Name: _tailrace_positions; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_positions (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    sink text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    checksum text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_positions OWNER TO owner;

--
-- Name: _tailrace_requests; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_requests (
    id bigint NOT NULL,
    pipeline text NOT NULL COLLATE pg_catalog."C",
    sink text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_requests OWNER TO owner;

--
-- Name: _tailrace_sink_positions; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_sink_positions (
    sink text NOT NULL,
    piece text NOT NULL,
    body text NOT NULL
);


ALTER TABLE public._tailrace_sink_positions OWNER TO owner;

--
-- Name: _tailrace_tables; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_tables (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    sink text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    checksum text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_tables OWNER TO owner;

--
-- Name: _tailrace_trigger_cf5bd4_changes; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_trigger_cf5bd4_changes (
    cdc_id numeric DEFAULT (((pg_current_wal_insert_lsn() - '0/0'::pg_lsn) * (10000000)::numeric) + (pg_backend_pid())::numeric) NOT NULL,
    tbl bigint NOT NULL,
    layout bigint NOT NULL,
    generation integer NOT NULL,
    op text NOT NULL,
    made_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    tx bigint DEFAULT txid_current() NOT NULL,
    old_row text,
    new_row text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='10000', vacuum_truncate='false');


ALTER TABLE public._tailrace_trigger_cf5bd4_changes OWNER TO owner;

--
-- Name: _tailrace_trigger_cf5bd4_head; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_trigger_cf5bd4_head (
    name text NOT NULL,
    value text NOT NULL
);


ALTER TABLE public._tailrace_trigger_cf5bd4_head OWNER TO owner;

--
-- Name: _tailrace_verdicts; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public._tailrace_verdicts (
    pipeline text NOT NULL COLLATE pg_catalog."C",
    sink text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL,
    checksum text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE public._tailrace_verdicts OWNER TO owner;

--
-- Name: by_log; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.by_log (
    id integer NOT NULL,
    note text,
    amount numeric(8,2),
    updated_at timestamp(6) without time zone
);


ALTER TABLE public.by_log OWNER TO postgres;

--
-- Name: by_timestamp; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.by_timestamp (
    id integer NOT NULL,
    note text,
    amount numeric(8,2),
    updated_at timestamp(6) without time zone
);


ALTER TABLE public.by_timestamp OWNER TO postgres;

--
-- Name: by_trigger; Type: TABLE; Schema: public; Owner: postgres
--

CREATE TABLE public.by_trigger (
    id integer NOT NULL,
    note text,
    amount numeric(8,2),
    updated_at timestamp(6) without time zone
);


ALTER TABLE public.by_trigger OWNER TO postgres;

--
-- Name: copy_by_timestamp; Type: TABLE; Schema: public; Owner: owner
--

CREATE TABLE public.copy_by_timestamp (
    id integer NOT NULL,
    note text,
    amount numeric(8,2),
    updated_at timestamp(6) without time zone
);


ALTER TABLE public.copy_by_timestamp OWNER TO owner;

--
-- Data for Name: _tailrace_claims; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_claims (pipeline, server, name, strategy) FROM stdin;
timestamp	7726153363685085301	["app1","public","by_timestamp"]	timestamp
\.


--
-- Data for Name: _tailrace_errands; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_errands (id, pipeline, sink, kind, made_ms, answered, body) FROM stdin;
\.


--
-- Data for Name: _tailrace_keys; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_keys (owner, idx, k, hash, stamp, whole) FROM stdin;
1910448093937057495	6047384373077612907	1302	-7751014664695994509	0	
1910448093937057495	6047384373077612907	1301	-6130759006211596593	0	
1910448093937057495	6047384373077612907	1303	-1148758329047824201	0	
\.


--
-- Data for Name: _tailrace_meta; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_meta (name, value) FROM stdin;
format	1
identity	a1c03c172a8c9065
lease timestamp	1708907176972845949
\.


--
-- Data for Name: _tailrace_notes; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_notes (pipeline, name, body, checksum) FROM stdin;
timestamp-504d38101345658f9bc77f4bb389d1ef	settings	\\000\\000\\001\\001\\000\\000\\000\\000	ea3a7eaf1fcf835e
timestamp-504d38101345658f9bc77f4bb389d1ef	tables	\\001\\023public.by_timestamp	74e5e891bfadab67
timestamp-504d38101345658f9bc77f4bb389d1ef	clock	\\351\\275\\341\\351\\271\\202\\231\\003\\364\\235\\253\\257\\2554	461cc27503ff0a4b
timestamp-504d38101345658f9bc77f4bb389d1ef	head	\\02046e69665a4b81626\\005\\223\\020\\001\\000	8c3e27f4ae4edc14
timestamp-504d38101345658f9bc77f4bb389d1ef	table ["app1","public","by_timestamp"]	\\343\\004{"name":["app1","public","by_timestamp"],"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"key","transactional":true}}\\000\\00516387\\001\\013table 16387\\000\\0011\\003727\\001\\000\\0012\\003727\\001\\000\\0013\\003727\\001\\000\\0014\\003727\\001\\000\\353\\262\\250\\214\\300\\201\\250\\366S\\000C\\001\\000\\001\\251\\253\\326\\314\\271\\202\\231\\003\\200\\206\\376\\255\\203\\203\\231\\003\\000\\000\\001\\000\\000)updated_at timestamp(6) without time zone\\000	a2ba9e664ce3ed57
\.


--
-- Data for Name: _tailrace_outbox; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_outbox (pipeline, items, part, bytes, made_ms, checksum, body) FROM stdin;
timestamp-504d38101345658f9bc77f4bb389d1ef	3	0	1350	1798885265167	6790d3d9782878c9	(\\265/\\375`\\315\\001%\\013\\000v\\224E3\\2007I\\0073\\300\\031\\230E\\314\\224\\242\\034\\015\\0326T\\266L\\016\\331r\\377#\\375\\221\\334[j\\223S\\206\\265n\\374\\217\\255\\021\\262\\363\\3373\\251\\344\\252\\021\\204\\366\\261\\037\\0058\\0000\\0006\\000\\255\\360I\\311:EB\\035\\262\\213\\355\\255S\\324\\325I\\011<\\232\\270\\343\\262\\241\\272m\\310$r\\364\\265-\\022\\235\\243/\\216\\223\\227PW\\227|\\212B\\204\\003\\000\\034\\017.\\0340\\270x\\011\\001\\312\\342\\323\\332\\217\\333B;\\245\\005U\\324\\231\\264\\266H\\266\\026\\371\\350l\\217\\376(\\2056\\357\\325\\031o\\305\\221\\302\\226\\011\\324Y\\031[\\011\\277\\355l\\355\\255\\243_=\\024\\274\\214uAeGI}\\242\\025G\\023\\225+\\277\\005\\015u\\333\\215\\216O\\322\\253\\240\\321P\\200!!L;\\231\\023\\325mkg\\003\\203"\\030\\326>\\352"s|.[\\272]\\001\\015DDJ\\011\\013\\177\\232fi\\034\\006\\036\\034I-\\017\\365X\\0200\\311aI\\016\\020Lb\\006\\010x0\\017\\215\\002\\243\\001\\204\\006$\\320\\313`\\004X\\370S\\251\\264\\344\\267\\275\\022r>}\\244n\\241\\214\\027\\022\\034\\000`\\301%\\365@u3\\365\\252\\033K\\363Z\\272Y\\354\\333V\\340\\213\\363z\\213\\305G\\220x\\300\\273w\\234\\371\\306\\201\\256\\025\\350\\343\\35266Sc\\2016\\\\x*\\000\\034\\333\\210\\343\\22076"\\3072\\336\\0200\\210DT\\255\\346C\\366P\\206i\\006
\.


--
-- Data for Name: _tailrace_position_notes; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_position_notes (pipeline, sink, name, body, checksum) FROM stdin;
\.


--
-- Data for Name: _tailrace_positions; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_positions (pipeline, sink, body, checksum) FROM stdin;
timestamp	file	{"error":"","filter":[],"mark":{"file":"","file_created":0,"offset":5,"server":"46e69665a4b81626"},"notes":0,"receipt":"file 1 1 2489 4057828459251430843 6021356842562973270 503465523295594576","saved_ms":1798885265171,"seq_limit":1798885278790220,"strategy":"timestamp","tables":1}	447acc687dc16e7c
timestamp	extract	{"error":"","filter":[],"mark":{"file":"","file_created":0,"offset":3,"server":"46e69665a4b81626"},"notes":0,"receipt":"extract 14203699188809969686 5 1 5528867564415118468","saved_ms":1798885263070,"seq_limit":1798885278787218,"strategy":"timestamp","tables":1}	d84238a8a8fe97ff
timestamp	copy	{"error":"","filter":[],"mark":{"file":"","file_created":0,"offset":3,"server":"46e69665a4b81626"},"notes":0,"receipt":"commit 76eed5fe9404f413","saved_ms":1798885263119,"seq_limit":1798885278893218,"strategy":"timestamp","tables":1}	5394d26a862313d2
\.


--
-- Data for Name: _tailrace_requests; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_requests (id, pipeline, sink, name) FROM stdin;
\.


--
-- Data for Name: _tailrace_sink_positions; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_sink_positions (sink, piece, body) FROM stdin;
"timestamp"."copy"	c:45cce4ea9437671102a56ef6e73395af	{"aside":"_tailrace_aside_e8999d2e86c3d7b7","layout":{"name":["public","","copy_by_timestamp"],"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"","transactional":true}},"merged":false}
"timestamp"."copy"	m:20c223025680cda037d0579d7eec608b	{"columns":["id","note","amount","updated_at"],"echo":false,"loading":false,"source":{"name":["app1","public","by_timestamp"],"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"key","transactional":true}},"target":["public","","copy_by_timestamp"]}
"timestamp"."copy"	owner	4635853116152903933 12551564966200579930 2
"timestamp"."copy"	p:head	1 {"error":"","filter":[],"mark":{"file":"","file_created":0,"offset":3,"server":"46e69665a4b81626"},"notes":0,"receipt":"commit 76eed5fe9404f413","saved_ms":1798885262119,"seq_limit":1798885278893218,"strategy":"timestamp","tables":1}
"timestamp"."copy"	p:t:20c223025680cda037d0579d7eec608b	{"announced":10043774224074691191,"drift":"","former_names":[],"masks":[],"name":["app1","public","by_timestamp"],"phase":"complete","resume_key":"","rows_expected":0,"rows_read":0,"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"key","transactional":true},"withheld":[]}
\.


--
-- Data for Name: _tailrace_tables; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_tables (pipeline, sink, name, body, checksum) FROM stdin;
timestamp	copy	["app1","public","by_timestamp"]	{"announced":10043774224074691191,"drift":"","former_names":[],"masks":[],"name":["app1","public","by_timestamp"],"phase":"complete","resume_key":"","rows_expected":0,"rows_read":0,"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"key","transactional":true},"withheld":[]}	2c1aa40a2e2b2279
timestamp	file	["app1","public","by_timestamp"]	{"announced":10043774224074691191,"drift":"","former_names":[],"masks":[],"name":["app1","public","by_timestamp"],"phase":"complete","resume_key":"","rows_expected":0,"rows_read":0,"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"key","transactional":true},"withheld":[]}	772b55bf98de3174
timestamp	extract	["app1","public","by_timestamp"]	{"announced":10043774224074691191,"drift":"","former_names":[],"masks":[],"name":["app1","public","by_timestamp"],"phase":"complete","resume_key":"","rows_expected":0,"rows_read":0,"shape":{"columns":[{"charset":"","collation":"","hidden":false,"kind":"integer","name":"id","nullable":false,"type":"integer"},{"charset":"","collation":"100","hidden":false,"kind":"text","name":"note","nullable":true,"type":"text"},{"charset":"","collation":"","hidden":false,"kind":"decimal","name":"amount","nullable":true,"type":"numeric(8,2)"},{"charset":"","collation":"","hidden":false,"kind":"datetime","name":"updated_at","nullable":true,"type":"timestamp(6) without time zone"}],"key":[{"column":0,"descending":false}],"key_index":"key","transactional":true},"withheld":[]}	e7a2912be7269c05
\.


--
-- Data for Name: _tailrace_trigger_cf5bd4_changes; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_trigger_cf5bd4_changes (cdc_id, tbl, layout, generation, op, made_at, tx, old_row, new_row) FROM stdin;
267815520029278	278001851157628	249377094317705	1	i	2027-01-02 15:51:09.331542+05:30	808	\N	(4,"it's é",4.25,"2027-01-02 15:51:09.326366")
267820800029278	278001851157628	249377094317705	1	u	2027-01-02 15:51:09.332357+05:30	809	(1,"it's é",3.00,"2027-01-02 15:51:08.994172")	(1,"it's é",4.00,"2027-01-02 15:51:09.331864")
\.


--
-- Data for Name: _tailrace_trigger_cf5bd4_head; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_trigger_cf5bd4_head (name, value) FROM stdin;
format	1
pipeline	trigger
table fcd75995cc7c	_tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1
progress	7ae2bfdac2db9c37
\.


--
-- Data for Name: _tailrace_verdicts; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public._tailrace_verdicts (pipeline, sink, body, checksum) FROM stdin;
\.


--
-- Data for Name: by_log; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.by_log (id, note, amount, updated_at) FROM stdin;
2	it's é	2.25	2027-01-02 15:51:09.817991
3	it's é	3.25	2027-01-02 15:51:12.971712
1	it's é	3.00	2027-01-02 15:51:12.973959
\.


--
-- Data for Name: by_timestamp; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.by_timestamp (id, note, amount, updated_at) FROM stdin;
2	it's é	2.25	2027-01-02 15:51:01.837974
3	it's é	3.25	2027-01-02 15:51:04.943133
4	it's é	4.25	2027-01-02 15:51:05.220447
1	it's é	4.00	2027-01-02 15:51:05.22131
\.


--
-- Data for Name: by_trigger; Type: TABLE DATA; Schema: public; Owner: postgres
--

COPY public.by_trigger (id, note, amount, updated_at) FROM stdin;
2	it's é	2.25	2027-01-02 15:51:05.66647
3	it's é	3.25	2027-01-02 15:51:08.991286
4	it's é	4.25	2027-01-02 15:51:09.326366
1	it's é	4.00	2027-01-02 15:51:09.331864
\.


--
-- Data for Name: copy_by_timestamp; Type: TABLE DATA; Schema: public; Owner: owner
--

COPY public.copy_by_timestamp (id, note, amount, updated_at) FROM stdin;
2	it's é	2.25	2027-01-02 15:51:01.837974
1	it's é	2.00	2027-01-02 15:51:01.838941
\.


--
-- Name: _tailrace_claims _tailrace_claims_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_claims
    ADD CONSTRAINT _tailrace_claims_pkey PRIMARY KEY (pipeline, server, name);


--
-- Name: _tailrace_errands _tailrace_errands_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_errands
    ADD CONSTRAINT _tailrace_errands_pkey PRIMARY KEY (id);


--
-- Name: _tailrace_keys _tailrace_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_keys
    ADD CONSTRAINT _tailrace_keys_pkey PRIMARY KEY (owner, idx, k);


--
-- Name: _tailrace_meta _tailrace_meta_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_meta
    ADD CONSTRAINT _tailrace_meta_pkey PRIMARY KEY (name);


--
-- Name: _tailrace_notes _tailrace_notes_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_notes
    ADD CONSTRAINT _tailrace_notes_pkey PRIMARY KEY (pipeline, name);


--
-- Name: _tailrace_outbox _tailrace_outbox_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_outbox
    ADD CONSTRAINT _tailrace_outbox_pkey PRIMARY KEY (pipeline, items, part);


--
-- Name: _tailrace_position_notes _tailrace_position_notes_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_position_notes
    ADD CONSTRAINT _tailrace_position_notes_pkey PRIMARY KEY (pipeline, sink, name);


--
-- Name: _tailrace_positions _tailrace_positions_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_positions
    ADD CONSTRAINT _tailrace_positions_pkey PRIMARY KEY (pipeline, sink);


--
-- Name: _tailrace_requests _tailrace_requests_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_requests
    ADD CONSTRAINT _tailrace_requests_pkey PRIMARY KEY (id);


--
-- Name: _tailrace_sink_positions _tailrace_sink_positions_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_sink_positions
    ADD CONSTRAINT _tailrace_sink_positions_pkey PRIMARY KEY (sink, piece);


--
-- Name: _tailrace_tables _tailrace_tables_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_tables
    ADD CONSTRAINT _tailrace_tables_pkey PRIMARY KEY (pipeline, sink, name);


--
-- Name: _tailrace_trigger_cf5bd4_changes _tailrace_trigger_cf5bd4_changes_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_trigger_cf5bd4_changes
    ADD CONSTRAINT _tailrace_trigger_cf5bd4_changes_pkey PRIMARY KEY (cdc_id);


--
-- Name: _tailrace_trigger_cf5bd4_head _tailrace_trigger_cf5bd4_head_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_trigger_cf5bd4_head
    ADD CONSTRAINT _tailrace_trigger_cf5bd4_head_pkey PRIMARY KEY (name);


--
-- Name: _tailrace_verdicts _tailrace_verdicts_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public._tailrace_verdicts
    ADD CONSTRAINT _tailrace_verdicts_pkey PRIMARY KEY (pipeline, sink);


--
-- Name: by_log by_log_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.by_log
    ADD CONSTRAINT by_log_pkey PRIMARY KEY (id);


--
-- Name: by_timestamp by_timestamp_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.by_timestamp
    ADD CONSTRAINT by_timestamp_pkey PRIMARY KEY (id);


--
-- Name: by_trigger by_trigger_pkey; Type: CONSTRAINT; Schema: public; Owner: postgres
--

ALTER TABLE ONLY public.by_trigger
    ADD CONSTRAINT by_trigger_pkey PRIMARY KEY (id);


--
-- Name: copy_by_timestamp copy_by_timestamp_pkey; Type: CONSTRAINT; Schema: public; Owner: owner
--

ALTER TABLE ONLY public.copy_by_timestamp
    ADD CONSTRAINT copy_by_timestamp_pkey PRIMARY KEY (id);


--
-- Name: by_log_stamp; Type: INDEX; Schema: public; Owner: postgres
--

CREATE INDEX by_log_stamp ON public.by_log USING btree (updated_at, id);


--
-- Name: by_timestamp_stamp; Type: INDEX; Schema: public; Owner: postgres
--

CREATE INDEX by_timestamp_stamp ON public.by_timestamp USING btree (updated_at, id);


--
-- Name: by_trigger_stamp; Type: INDEX; Schema: public; Owner: postgres
--

CREATE INDEX by_trigger_stamp ON public.by_trigger USING btree (updated_at, id);


--
-- Name: by_trigger _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1r; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1r AFTER INSERT OR DELETE OR UPDATE ON public.by_trigger FOR EACH ROW EXECUTE FUNCTION public._tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1();

ALTER TABLE public.by_trigger ENABLE ALWAYS TRIGGER _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1r;


--
-- Name: by_trigger _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1t; Type: TRIGGER; Schema: public; Owner: postgres
--

CREATE TRIGGER _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1t AFTER TRUNCATE ON public.by_trigger FOR EACH STATEMENT EXECUTE FUNCTION public._tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1();

ALTER TABLE public.by_trigger ENABLE ALWAYS TRIGGER _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1t;


--
-- Name: tailrace_log_4b2ea4; Type: PUBLICATION; Schema: -; Owner: owner
--

CREATE PUBLICATION tailrace_log_4b2ea4 WITH (publish = 'insert, update, delete, truncate', publish_via_partition_root = true);


ALTER PUBLICATION tailrace_log_4b2ea4 OWNER TO owner;

--
-- Name: tailrace_log_4b2ea4 by_log; Type: PUBLICATION TABLE; Schema: public; Owner: owner
--

ALTER PUBLICATION tailrace_log_4b2ea4 ADD TABLE ONLY public.by_log;


--
-- Name: FUNCTION _tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1(); Type: ACL; Schema: public; Owner: owner
--

REVOKE ALL ON FUNCTION public._tailrace_trigger_cf5bd4_fcd75995cc7c_e2cea11f3689_1() FROM PUBLIC;


--
-- PostgreSQL database dump complete
--

\unrestrict pch4Gl1pNVcbICBvXRcbjfgxfypQgy0YYqxiUIIMDV4h13EaYG6rNCL9iaEJoQ8

