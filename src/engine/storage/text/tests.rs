use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use futures::{StreamExt, TryStreamExt};

use crate::engine::storage::tests::Folder;

const HEADER: &str = "id,shop_name,price,day\n";
const BODY: &str = "1,Café,1234.5,2024-01-15\n2,,0.25,2024-02-03\n3,West,-7.0,2023-12-31\n";
const ROWS: [&str; 3] =
    ["1|Café|1234.5|2024-01-15", "2|∅|0.25|2024-02-03", "3|West|-7.0|2023-12-31"];
const COLUMNS: &str = "id BIGINT, shop_name VARCHAR, price DOUBLE, day DATE";

fn clean() -> String {
    format!("{HEADER}{BODY}")
}

fn csv(bytes: impl AsRef<[u8]>) -> Folder {
    Folder::new().with("t.csv", bytes)
}

fn declaring(columns: &str) -> Folder {
    Folder::new().with("schema.sql", format!("CREATE TABLE t ({columns})"))
}

/// Checks that a file reads as the clean one does, with and without a schema.
#[track_caller]
fn assert_clean(name: &str, bytes: impl AsRef<[u8]>) {
    for folder in [Folder::new(), declaring(COLUMNS)] {
        let (folder, shown) = (folder.with(name, &bytes), String::from_utf8_lossy(bytes.as_ref()));
        assert_eq!(folder.columns(), COLUMNS, "{shown}");
        assert_eq!(folder.rows(), ROWS, "{shown}");
    }
}

#[test]
fn encodings() {
    let utf16 = |text: String, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
    };
    let marked = || format!("\u{feff}{}", clean());
    assert_clean("t.csv", clean());
    assert_clean("t.csv", marked());
    assert_clean("t.csv", utf16(marked(), u16::to_le_bytes));
    assert_clean("t.csv", utf16(marked(), u16::to_be_bytes));
    assert_clean("t.csv", utf16(clean(), u16::to_le_bytes));
    assert_clean("t.csv", encoding_rs::WINDOWS_1252.encode(&clean()).0);
    csv(b"a\n\xc3\xa9\n\xe9\n").assert_refused(&["t.csv", "line 3", "UTF-8"]);
}

#[test]
fn amounts_of_money_are_text_with_a_warning() {
    let folder = csv("price,name\n$1234.50,a1\n$7,b2\n");
    let files = crate::engine::storage::Files::list(&folder.path("t.csv")).unwrap();
    let mut warnings = Vec::new();
    super::Survey::of_undeclared(&files).unwrap().columns(&mut warnings).unwrap();
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].ends_with("line 2: `$1234.50` makes all of column `price` text"));
}

#[test]
fn the_encoding_may_show_only_at_the_end() {
    let bytes = [b"a\n", &b"plain text\n".repeat(10_000)[..], b"5 \x80\n"].concat();
    assert_eq!(csv(bytes).rows().last().unwrap(), "5 €");
}

#[test]
fn line_ends_and_empty_rows() {
    for end in ["\r\n", "\r", "\n\n", "\n  \n", "\n,,,\n"] {
        assert_clean("t.csv", clean().replace('\n', end));
    }
    assert_clean("t.csv", clean().trim_end());
    assert_clean("t.csv", clean() + ",,,\n,,,\n\n");
}

#[test]
fn separators() {
    assert_clean("t.tsv", clean().replace(',', "\t"));
    assert_clean("T.CSV", clean().replace(',', ";"));
    assert_clean("t.csv", clean().replace(',', ";").replace('.', ","));
    assert_clean("t.csv", clean().replace(',', ";").replace('.', ",").replace("1234", "1.234"));
    assert_clean("t.csv", clean().replace(',', ";").replace('.', ",").replace("1234", "1 234"));
    assert_clean("t.csv", clean().replace(',', ", "));
    assert_clean("t.csv", clean().replace("-7", "−7"));
    assert_clean("t.csv", clean().replace('\n', ",\n"));
    assert_clean("t.tbl", clean().replace(',', "|").replace('\n', "|\n"));
    assert_clean("t.csv", clean().replace("1234.5", "\"1,234.5\""));
    let quoted = clean().replace(',', "\",\"").replace('\n', "\"\n\"");
    assert_clean("t.csv", format!("\"{}", quoted.strip_suffix('"').unwrap()));
}

#[test]
fn headers() {
    for above in ["Sales\n\n", "Sales, 2024,,\n,,,\n", "sep=,\n", "# exported\n", "Shop,,Sale,\n"] {
        assert_clean("t.csv", format!("{above}{}", clean()));
    }
    assert_clean("t.csv", HEADER.to_uppercase() + BODY);
    assert_clean("t.csv", HEADER.replace(',', " , ") + BODY);
    let worded = declaring(COLUMNS).with("t.csv", format!("Id,Shop Name,Price,Day\n{BODY}"));
    assert_eq!(worded.rows(), ROWS);
    assert_eq!(
        csv("Id,a,a,\n1,2,3,4\n").columns(),
        "Id BIGINT, a BIGINT, a_3 BIGINT, column_4 BIGINT"
    );
    assert_eq!(declaring("b INT, a INT").with("t.csv", "a,x,b\n1,2,3\n").rows(), ["3|1"]);
}

#[test]
fn a_schema_makes_the_header_optional() {
    let piped = BODY.replace(',', "|").replace('\n', "|\n");
    for (name, text) in [("t.csv", BODY), ("t.tbl", &piped), ("t.dat", &piped), ("t.tbl.1", &piped)]
    {
        assert_eq!(declaring(COLUMNS).with(name, text).rows(), ROWS, "{name}");
    }
    assert_eq!(declaring("a TEXT, b TEXT").with("t.csv", "x,y\nu,v\n").rows(), ["x|y", "u|v"]);
    assert_eq!(declaring("a INT, b INT").with("t.dat", "1||\n2||\n").rows(), ["1|∅", "2|∅"]);
    csv(BODY).assert_refused(&["line 1", "add a header", "schema.sql"]);
}

#[test]
fn a_first_row_of_mostly_nulls_is_no_title() {
    let folder = declaring("a TEXT, b INT, c INT").with("t.csv", "x,,\ny,1,2\n");
    assert_eq!(folder.rows(), ["x|∅|∅", "y|1|2"]);
}

#[test]
fn dates() {
    for days in [
        ["15/01/2024", "03/02/2024", "31/12/2023"],
        ["1/15/2024", "2/3/2024", "12/31/2023"],
        ["15.01.2024", "03.02.2024", "31.12.2023"],
        ["2024/01/15", "2024/2/3", "2023/12/31"],
        ["15 Jan 2024", "03-FEB-2024", "\"December 31, 2023\""],
    ] {
        let text = clean().replace("2024-01-15", days[0]).replace("2024-02-03", days[1]);
        assert_clean("t.csv", text.replace("2023-12-31", days[2]));
    }
    let times =
        "at\n2024-01-15 10:00:00.5\n2024-01-15T10:00:00+02:00\n1/15/2024 1:05 PM\n2024-01-15\n";
    let expected = ["10:00:00.500", "08:00:00", "13:05:00", "00:00:00"];
    assert_eq!(csv(times).rows(), expected.map(|time| format!("2024-01-15T{time}")));
    assert_eq!(declaring("a DATE").with("t.csv", "a\n20240229\n").rows(), ["2024-02-29"]);
}

#[test]
fn an_open_question_is_asked_and_not_guessed() {
    csv("a,day\n1,01/02/2024\n").assert_refused(&["t.csv", "line 2", "01/02/2024", "YYYY-MM-DD"]);
    csv("a;b\nx;1,234\n").assert_refused(&["line 2", "1,234", "thousands"]);
    csv("a;b\nx;1.234\n").assert_refused(&["line 2", "1.234", "thousands"]);
    assert_eq!(csv("a;b\n0,5;1,234\n").rows(), ["0.5|1.234"]);
    assert_eq!(csv("a,b\n13/01/2024,01/02/2024\n").rows(), ["2024-01-13|2024-02-01"]);
}

#[test]
fn late_rows_decide_the_type_too() {
    for (last, data_type, read) in [
        ("1.5", "DOUBLE", "1.5"),
        ("007", "VARCHAR", "007"),
        ("12b", "VARCHAR", "12b"),
        ("N/A", "BIGINT", "∅"),
        ("99999999999999999999", "DECIMAL(38, 0)", "99999999999999999999"),
    ] {
        let folder = csv(format!("a\n{}{last}\n", "1\n".repeat(9000)));
        assert_eq!(folder.columns(), format!("a {data_type}"));
        assert_eq!(folder.rows()[9000], read);
    }
}

#[test]
fn quotes_and_escapes() {
    let rows = |text| declaring("a INT, b TEXT").with("t.csv", text).rows();
    assert_eq!(rows("1,\"x, \"\"y\"\"\nz\"\n2,5\" nail\n"), ["1|x, \"y\"\nz", "2|5\" nail"]);
    assert_eq!(rows("1,\"say \\\"hi\\\", ok\"\n2,\"a\\\\\"\n"), ["1|say \"hi\", ok", "2|a\\"]);
    assert_eq!(rows("1,\"C:\\\"\n2,C:\\new\n"), ["1|C:\\", "2|C:\\new"]);
    assert_eq!(rows("1, x\n2,\"y, z\"\n3, \"u, v\"\n"), ["1|x", "2|y, z", "3|u, v"]);
    assert_eq!(rows("a,b\n1, x\n"), ["1| x"]);
    assert_eq!(rows("1,x\\,y\n2,\\N\n"), ["1|x,y", "2|∅"]);
    assert_eq!(rows("1\t\"Big\" Jim\n2\tx\n"), ["1|\"Big\" Jim", "2|x"]);
}

#[test]
fn words_for_null_stay_text_in_a_text_column() {
    assert_eq!(csv("a,b\n1,NA\nNA,NULL\n").rows(), ["1|NA", "∅|NULL"]);
    assert_eq!(csv("a,b,c\nNULL,NULL,1\n1,\"NULL\",2\n").rows(), ["∅|∅|1", "1|NULL|2"]);
    assert_eq!(declaring("a INT, b TEXT NOT NULL").with("t.csv", "1,\"\"\n").rows(), ["1|"]);
}

#[test]
fn the_empty_string_is_told_from_null_where_the_writer_does() {
    let rows = |text| declaring("a INT, b TEXT").with("t.csv", text).rows();
    assert_eq!(rows("1,\"\"\n2,\n3,x\n"), ["1|", "2|∅", "3|x"]);
    assert_eq!(rows("\"1\",\"\"\n\"2\",\"x\"\n"), ["1|∅", "2|x"]);
    assert_eq!(rows("1\t\n2\t\\N\n"), ["1|", "2|∅"]);
    assert_eq!(rows("1,\n,\\N\n"), ["1|∅", "∅|∅"]);
    assert_eq!(rows("1,\"NA\"\n2,NA\n3,\"\"\n"), ["1|NA", "2|∅", "3|"]);
    assert_eq!(rows("1,\"a, b\"\n2,NA\n"), ["1|a, b", "2|NA"]);
    let required = |text| declaring("a INT, b TEXT NOT NULL").with("t.csv", text);
    assert_eq!(required("1\t\n2\tx\n").rows(), ["1|", "2|x"]);
    required("1,\n2,x\n").assert_refused(&["line 1", "NOT NULL"]);
}

#[test]
fn the_text_dumps_of_databases_are_unescaped() {
    let rows = |text| declaring("a INT, b TEXT").with("t.csv", text).rows();
    let expected = ["1|\"a\\b\"\tc\nd", "2|∅", "3|x"];
    assert_eq!(rows("1\t\"a\\\\b\"\\tc\\nd\n2\t\\N\n3\tx\n"), expected);
    assert_eq!(rows("1\t\"a\\\\b\"\\\tc\\\nd\n2\t\\N\n3\tx\n"), expected);
    assert_eq!(rows("1,\"\\\"a\\\\b\\\"\tc\\\nd\"\n2,\\N\n3,\"x\"\n"), expected);
    assert_eq!(rows("1\ta\\\\b\\nc\n2\t\\N\n3\t\\\\N\n"), ["1|a\\b\nc", "2|∅", "3|\\N"]);
    assert_eq!(rows("1,\"a\\\\b\"\n2,\\N\n"), ["1|a\\b", "2|∅"]);
    // One backslash that escapes nothing shows that none does.
    assert_eq!(rows("1\tC:\\new\\User\n2\t\\N\n"), ["1|C:\\new\\User", "2|∅"]);
    assert_eq!(rows("1\t\"Big\" A\\C\n2\t\\N\n"), ["1|\"Big\" A\\C", "2|∅"]);
}

#[test]
fn the_chunks_of_a_generator_are_one_table() {
    for names in [["t.tbl.1", "t.tbl.2"], ["t_1_2.dat", "t_2_2.dat"]] {
        let folder = declaring("a INT, b TEXT").with(names[0], "1|x|\n").with(names[1], "2||\n");
        assert_eq!(folder.rows(), ["1|x", "2|∅"]);
    }
}

#[test]
fn a_row_of_nulls_is_kept() {
    assert_eq!(csv("a,b\n1,1\n,\n2,2\n").rows(), ["1|1", "∅|∅", "2|2"]);
    assert_eq!(csv("a,b\n1,\n,2\n,\n").rows(), ["1|∅", "∅|2", "∅|∅"]);
    assert_eq!(csv("a\n1\n\n2\n\"\"\n").rows(), ["1", "∅", "2", "∅"]);
}

#[test]
fn a_fault_is_named_with_its_line() {
    csv("a,b\r\n1,2\r\n\r\n3,4,5\r\n").assert_refused(&["t.csv", "line 4", "3 cells", "quotes"]);
    csv("a,b\n\"1\n1\",2\n3\n").assert_refused(&["line 4", "1 cell,"]);
    csv("a,b\n1,\"open\n2,x\n").assert_refused(&["line 2", "never closed"]);
    csv(clean() + "Total,,1227.75,\n").assert_refused(&["line 5", "totals"]);
    csv(format!("Sales\n{}End\n", clean())).assert_refused(&["line 6", "1 cell,"]);
    csv("").assert_refused(&["t.csv", "empty"]);
    let declared = |columns, text| declaring(columns).with("t.csv", text);
    declared("a INT", "a\n1\n2.5\n").assert_refused(&["line 3", "`2.5`", "`a`", "INT"]);
    declared("a DECIMAL(3, 2)", "a\n10\n").assert_refused(&["line 2", "DECIMAL(3, 2)"]);
    declared("a INT", "b\n1\n").assert_refused(&["line 1", "if this line is a header"]);
    declared("a DATE", "a\n2023-02-29\n").assert_refused(&["line 2", "2023-02-29"]);
    declared("a INT NOT NULL, b INT", "a,b\n,1\n").assert_refused(&["line 2", "NOT NULL"]);
    declared("a INT, price INT", "a,prise\n1,2\n").assert_refused(&["did you mean `prise`?"]);
}

#[test]
fn a_header_alone_is_an_empty_table() {
    assert!(csv(HEADER).rows().is_empty());
    assert!(declaring(COLUMNS).with("t.csv", "").rows().is_empty());
}

fn gzip(text: &str) -> Vec<u8> {
    let plain = futures::stream::iter([Ok(text.to_owned().into())]).boxed();
    let packed = FileCompressionType::GZIP.convert_to_compress_stream(plain).unwrap();
    futures::executor::block_on(packed.try_collect::<Vec<_>>()).unwrap().concat()
}

#[test]
fn compressed_files() {
    assert_clean("t.csv.gz", gzip(&clean()));
    assert_clean("t.csv.gz", [gzip(HEADER), gzip(BODY)].concat());
    let packed = gzip(&clean());
    Folder::new().with("t.csv.gz", &packed[..packed.len() - 9]).assert_refused(&["t.csv.gz"]);
    csv(packed).assert_refused(&["not text"]);
}

#[test]
fn the_files_of_a_folder_are_one_table() {
    let folder = Folder::new()
        .with("t/year=2023/part-0.csv", "a,b\n1,x\n")
        .with("t/year=2024/part-0.csv", "B;A\ny;2.5\n")
        .with("t/year=2024/part-1.csv", "")
        .with("t/_SUCCESS", "");
    assert_eq!(folder.columns(), "a DOUBLE, b VARCHAR, year BIGINT");
    assert_eq!(folder.rows(), ["1.0|x|2023", "2.5|y|2024"]);
    folder.with("t/year=2025/0.csv", "a,c\n1,2\n").assert_refused(&["year=2025", "(a, c)"]);
}

#[test]
fn random_cells_come_back_as_a_csv_writer_wrote_them() {
    let pieces = ["x", "é", ",", ";", "|", "\t", "\"", "\n", "\r\n", " ", "\\", "1", "'"];
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut text, mut expected) = ("a,b,c\n".to_owned(), Vec::new());
        for number in 0..random.usize(1..12) {
            let [b, c] = [(); 2].map(|()| -> String {
                (0..random.usize(1..5)).map(|_| random.choice(pieces).unwrap()).collect()
            });
            let written = |cell: &str| match cell.contains([',', '"', '\n']) {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell.to_owned(),
            };
            text += &format!("{number},{},{}\n", written(&b), written(&c));
            expected.push(format!("{number}|{b}|{c}"));
        }
        let folder = declaring("a INT, b TEXT, c TEXT").with("t.csv", &text);
        assert_eq!(folder.rows(), expected, "{text:?}");
    }
}
