use super::tables;
use crate::catalog::Table;
use crate::engine::storage::tests::assert_says;

/// A line for each table. `!` marks NOT NULL.
#[track_caller]
fn describe(schema: &str) -> Vec<String> {
    let line = |table: &Table| {
        let columns = table.columns.iter();
        let columns = columns
            .map(|c| format!("{} {}{}", c.name, c.data_type, if c.nullable { "" } else { "!" }));
        let mut line = format!("{}({})", table.name, columns.collect::<Vec<_>>().join(", "));
        if !table.primary_key.is_empty() {
            line += &format!(" key {:?}", table.primary_key);
        }
        for key in &table.foreign_keys {
            line += &format!(" {:?} to {}", key.columns, key.table);
        }
        line
    };
    tables(schema).unwrap().iter().map(line).collect()
}

#[test]
fn a_dump_of_postgres() {
    let dump = r#"
        \restrict abc
        SET client_encoding = 'UTF8';
        SELECT pg_catalog.set_config('search_path', '', false);
        CREATE TYPE public.mood AS ENUM ('sad', 'ok');
        CREATE DOMAIN public.cents AS bigint CHECK (VALUE > 0);
        CREATE FUNCTION f() RETURNS trigger AS $$ BEGIN CREATE TABLE x (a int); END; $$;
        -- Name: Shop; Type: TABLE
        CREATE TABLE public."Shop" (
            id integer NOT NULL,
            name character varying(12) DEFAULT 'a;b'::character varying COLLATE pg_catalog."C",
            opened timestamp(3) without time zone,
            mood public.mood,
            tags text[],
            CONSTRAINT named CHECK ((name IS NOT NULL))
        );
        ALTER TABLE public."Shop" OWNER TO admin;
        CREATE UNLOGGED TABLE sale (shop integer, total numeric(9,2), paid public.cents, rate double precision);
        CREATE VIEW v AS SELECT 1;
        COPY public.sale (shop) FROM stdin;
        it's a row
\.
        ALTER TABLE ONLY public."Shop" ADD CONSTRAINT pk PRIMARY KEY (id);
        ALTER TABLE ONLY sale ALTER COLUMN shop SET DEFAULT nextval('s'::regclass);
        CREATE UNIQUE INDEX i ON sale USING btree (shop);
        ALTER TABLE ONLY sale ADD CONSTRAINT fk FOREIGN KEY (shop) REFERENCES public."Shop"(id);
        COMMENT ON TABLE sale IS 'sales';"#;
    assert_eq!(
        describe(dump),
        [
            "Shop(id INT!, name VARCHAR, opened TIMESTAMP, mood VARCHAR, tags VARCHAR) key [0]",
            "sale(shop INT, total DECIMAL(9, 2), paid BIGINT, rate DOUBLE) [0] to Shop",
        ]
    );
}

#[test]
fn a_dump_of_mysql() {
    let dump = r"
        /*!40101 SET NAMES utf8 */;
        DROP TABLE IF EXISTS `t`;
        CREATE TABLE `t` (
          `id` int(10) unsigned NOT NULL AUTO_INCREMENT COMMENT 'it\'s the id',
          `key` enum('a','b') CHARACTER SET utf8 DEFAULT NULL,
          `at` datetime DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
          PRIMARY KEY (`id`) USING BTREE,
          UNIQUE KEY `u` (`at`),
          KEY `date` (`at`)
        ) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
        INSERT INTO `t` VALUES (1,'a',NULL);";
    assert_eq!(describe(dump), ["t(id BIGINT!, key VARCHAR, at TIMESTAMP) key [0]"]);
}

#[test]
fn schemas_may_share_a_name() {
    let dump =
        "CREATE TABLE old.t (a int); CREATE TABLE public.t (b int); CREATE TABLE old.u (c int);
        ALTER TABLE ONLY old.t ADD PRIMARY KEY (a);
        ALTER TABLE u ADD FOREIGN KEY (c) REFERENCES old.t;";
    assert_eq!(describe(dump), ["old_t(a INT!) key [0]", "t(b INT)", "u(c INT) [0] to old_t"]);
}

#[test]
fn columns_may_come_from_another_table() {
    let dump = "CREATE TABLE p (a int PRIMARY KEY, b int); CREATE TABLE nothing ();
        CREATE TABLE kid (c public.cube, b int NOT NULL) INHERITS (public.p);
        ALTER TABLE ONLY kid ALTER COLUMN a SET DEFAULT 1;
        CREATE TABLE twin (z date, LIKE p INCLUDING DEFAULTS);";
    let expected = ["kid(a INT!, b INT!, c VARCHAR)", "twin(z DATE, a INT!, b INT)"];
    assert_eq!(describe(dump)[1..], expected);
}

#[test]
fn routines_and_comments_create_nothing() {
    let dump = "CREATE TABLE t (a int,\n delimiter text);
        COMMENT ON TABLE t IS 'notes\n# one';
        DELIMITER ;;
        CREATE PROCEDURE p() BEGIN CREATE TABLE t (x int); DROP TABLE t; END ;;
        DELIMITER ;
        CREATE TABLE u (m map<string, array<int>>, n int);";
    assert_eq!(describe(dump), ["t(a INT, delimiter VARCHAR)", "u(m VARCHAR, n INT)"]);
}

#[test]
fn dumps_of_other_databases() {
    let sql_server = "CREATE TABLE [dbo].[t] ([id] [int] IDENTITY(1,1) NOT NULL, [s] [nvarchar](max) NULL,
        CONSTRAINT [pk] PRIMARY KEY CLUSTERED ([id] ASC) WITH (PAD_INDEX = OFF)) ON [PRIMARY]\nGO\n";
    assert_eq!(describe(sql_server), ["t(id INT!, s VARCHAR) key [0]"]);
    let oracle = "CREATE TABLE T (ID NUMBER(10) NOT NULL ENABLE, S VARCHAR2(5 BYTE))\n/\n";
    assert_eq!(describe(oracle), ["t(id DECIMAL(10, 0)!, s VARCHAR)"]);
    let sqlite = "CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY AUTOINCREMENT, s);";
    assert_eq!(describe(sqlite), ["t(id INT!, s VARCHAR) key [0]"]);
    let hive = "create external table t (a string) partitioned by (day date) stored as parquet";
    assert_eq!(describe(hive), ["t(a VARCHAR, day DATE)"]);
}

#[test]
fn columns_may_be_named_like_keywords() {
    assert_eq!(
        describe("CREATE TABLE t (key varchar(5), index int, period date, date date, year int)"),
        ["t(key VARCHAR, index INT, period DATE, date DATE, year INT)"]
    );
}

#[test]
fn only_a_real_promise_is_kept() {
    let schema = "CREATE TABLE t (a INT CHECK (a IS NOT NULL OR b > 0), b INT UNIQUE,
        c INT DEFAULT NULL COMMENT 'NOT NULL PRIMARY KEY', PRIMARY KEY (a) NOT ENFORCED)";
    assert_eq!(describe(schema), ["t(a INT, b INT, c INT)"]);
}

#[test]
fn a_reference_follows_the_order_of_its_key() {
    let schema = "CREATE TABLE c (y INT, x INT, FOREIGN KEY (y, x) REFERENCES p (b, a));
        CREATE TABLE p (a INT, b INT, PRIMARY KEY (a, b))";
    assert_eq!(describe(schema)[0], "c(y INT, x INT) [1, 0] to p");
}

#[test]
fn a_slip_is_named_with_its_line() {
    for (schema, parts) in [
        ("CREATE TABLE t (\n a INTEGR)", &["line 2", "a INTEGR"][..]),
        ("CREATE TABLE t (a VARCAHR(5))", &["did you mean `VARCHAR`?"]),
        ("CREATE TABLE t (a INT\n b INT)", &["line 2", "comma"]),
        ("CREATE TABEL t (a INT)", &["did you mean `TABLE`?"]),
        ("CRATE TABLE t (a INT)", &["did you mean `CREATE`?"]),
        ("CREATE TABLE t (price INT, PRIMARY KEY (prise))", &["did you mean `price`?"]),
        ("CREATE TABLE t (a INT, a INT)", &["two columns"]),
        ("CREATE TABLE t (a INT); CREATE TABLE T (a INT)", &["twice"]),
        ("CREATE TABLE t (a INT PRIMARY KEY, b INT PRIMARY KEY)", &["two primary keys"]),
        ("CREATE TABLE t (a DECIMAL(5, 2)", &["never closed"]),
        ("CREATE TABLE t (a INT); ALTER TABLE t DROP COLUMN a", &["not supported"]),
    ] {
        assert_says(tables(schema), parts);
    }
}

#[test]
fn the_statements_may_be_16_mib_long_beside_their_rows() {
    let padded = |bytes: usize| {
        let statement = "CREATE TABLE t (a INT); --";
        statement.to_owned() + &"-".repeat(bytes - statement.len())
    };
    assert_eq!(describe(&padded(16 << 20)), ["t(a INT)"]);
    let error = tables(&padded((16 << 20) + 1)).unwrap_err();
    assert!(error.to_string().contains("longer than 16 MiB"), "{error}");
    let rows = format!("{}\nCOPY t FROM stdin;\n{}\n\\.", padded(30), "1".repeat(16 << 20));
    assert_eq!(describe(&rows), ["t(a INT)"]);
}
