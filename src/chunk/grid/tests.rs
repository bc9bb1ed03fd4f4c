//! Each table has its own header and label, each row its section, and chunks agree with grids.

use super::*;
use crate::chunk::{Chunk, chunks};
use crate::source::read_document;
use crate::workspace::Workspace;

fn document(path: &str, text: &str) -> Document {
    let file_type = FileType::of(path);
    let mut document = match file_type {
        FileType::Xlsx => Document::of_text(file_type, format!("# Sheet1\n{}", text.replace(',', "\t"))),
        _ => Document::of_text(file_type, text.to_owned()),
    };
    document.division_starts.extend((file_type == FileType::Xlsx).then_some(0));
    document.with_rows()
}

/// `label: name,name / [section] cell,cell / cell,cell`
fn shown(grid: &Grid) -> String {
    let row = |row: &GridRow| {
        let section = row.section.as_ref().map(|section| format!("[{section}] ")).unwrap_or_default();
        format!(" / {section}{}", Vec::from_iter(row.cells.iter().map(|cell| &*cell.text)).join(","))
    };
    format!("{}: {}{}", grid.label, grid.header.join(","), String::from_iter(grid.rows.iter().map(row)))
}

/// A workbook is written with commas for its tabs.
#[track_caller]
fn check(path: &str, cases: &[(&str, &[&str])]) {
    let mut faults = String::new();
    for (text, expected) in cases {
        let document = document(path, text);
        let found: Vec<_> = grids(&document).iter().map(shown).collect();
        if found != *expected {
            faults += &format!("\n{text:?}\n  gives {found:?}\n  and not {expected:?}");
        }
        assert_quoted_alike(&document);
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Each row of a grid is an excerpt, with the same values under the same names.
#[track_caller]
fn assert_quoted_alike(document: &Document) {
    let chunks = chunks(document);
    let quoted: Vec<_> = chunks.iter().flat_map(Chunk::excerpts).map(|row| row.as_prose()).collect();
    for grid in grids(document) {
        for row in &grid.rows {
            let cells = grid.header.iter().zip(&row.cells).filter(|(_, cell)| !cell.text.is_empty());
            let named = cells
                .map(|(name, cell)| format!("{name}: {}", cell.text).trim_start_matches(": ").to_owned());
            let prose = Vec::from_iter(named).join(", ");
            assert!(quoted.contains(&prose), "{prose} is not in {quoted:#?}");
        }
    }
}

#[test]
fn a_csv_gives_one_grid_however_it_was_saved() {
    let plain: &[&str] = &[": Item,Kind,Price / Tea,Green,3 / Rice,,4 / Total,,7"];
    check(
        "a.csv",
        &[
            ("Item,Kind,Price\nTea,Green,3\nRice,,4\nTotal,,7\n", plain),
            ("sep=;\nItem;Kind;Price\nTea;Green;3\nRice;;4\nTotal;;7", plain),
            ("Item,Kind,Price,\nTea,Green,3,\nRice,,4,\nTotal,,7,\n,,,\n", plain),
            ("Item,Kind,Price\nTea,Green,3,\nRice,,4,\n\nTotal,,7,\n", plain),
            ("\"Item\", \"Kind\" ,Price \n Tea ,\" Green \",  3\nRice,\"\",\"4\"\nTotal, ,7", plain),
            ("Item,Kind,Price\n\nTea,Green,3\n\nRice,,4\n\nTotal,,7\n\n", plain),
            (
                "Item,Kind,Price\nTea,Green,3\nItem,Kind,Price\nRice,,4\nTotal,,7\n\nPrices include tax.",
                plain,
            ),
            (",Item,Kind,Price\n,Tea,Green,3\n,Rice,,4\n,Total,,7", plain),
            ("Item,Kind,Price\nTea,Green,3\nRice,,4\nTotal,,7\n----", plain),
            ("Shop,,\n,,\nItem,Kind,Price\nTea,Green,3", &["Shop: Item,Kind,Price / Tea,Green,3"]),
            ("Owner,Li\n\nItem,Price\nTea,3", &["Owner Li: Item,Price / Tea,3"]),
            ("Sales,2026\nItem,Price\nTea,3", &["Sales 2026: Item,Price / Tea,3"]),
        ],
    );
}

#[test]
fn a_first_row_is_a_header_unless_it_is_like_the_others() {
    check(
        "a.csv",
        &[
            ("Name,City\nLi,Wuhan", &[": Name,City / Li,Wuhan"]),
            ("Team,1,2,Total\nBears,7,0,7\nLions,3,3,6", &[": Team,1,2,Total / Bears,7,0,7 / Lions,3,3,6"]),
            ("Team,1,2,3\nBears,7,0,7", &[": Team,1,2,3 / Bears,7,0,7"]),
            ("Town,2000,2010\nAsh,1950,2014", &[": Town,2000,2010 / Ash,1950,2014"]),
            (",0,1\n0,5,6\n1,7,8", &[": ,0,1 / 0,5,6 / 1,7,8"]),
            ("Name,,,Year\nLi,a,b,2001\nBo,c,d,2002", &[": Name,,,Year / Li,a,b,2001 / Bo,c,d,2002"]),
            ("Name,Name,\"Won\nlast\"\nLi,Na,2", &[": Name,Name,Won last / Li,Na,2"]),
            ("Name\nLi\nBo", &[": Name / Li / Bo"]),
            ("Guests\n\nName\nLi\nBo", &["Guests: Name / Li / Bo"]),
            ("Betrag\n1,5\n1.084,20", &[": Betrag / 1,5 / 1.084,20"]),
            ("Tea,3\nRice,4", &[": , / Tea,3 / Rice,4"]),
            (
                "Team,Cost,,Hours,\n,Plan,Real,Plan,Real\nOps,1,2,3,4",
                &[": Team,Cost Plan,Cost Real,Hours Plan,Hours Real / Ops,1,2,3,4"],
            ),
            (
                ",2025,,,,2026,\n,H1,,H2,,H1,\nItem,In,Out,In,Out,In,Out\na,1,2,3,4,5,6\nb,1,2,3,4,5,6\nc,1,2,3,4,5,6",
                &[
                    ": Item,2025 H1 In,2025 H1 Out,2025 H2 In,2025 H2 Out,2026 H1 In,2026 H1 Out / a,1,2,3,4,5,6 / b,1,2,3,4,5,6 / c,1,2,3,4,5,6",
                ],
            ),
            ("Item,Kind,Price\n,,EUR\nTea,Green,3", &[": Item,Kind,Price EUR / Tea,Green,3"]),
            ("Item,Weight,Price\n,kg,EUR\nTea,1,3", &[": Item,Weight kg,Price EUR / Tea,1,3"]),
            (
                "CHF,,2023,,2022\n,Sales,Tax,Sales,Tax\n\nOps,1,2,3,4",
                &[": CHF,2023 Sales,2023 Tax,2022 Sales,2022 Tax / Ops,1,2,3,4"],
            ),
        ],
    );
}

#[test]
fn stacked_tables_have_their_own_headers_and_labels() {
    let year =
        |year, sales| format!("In euros,,,January {year}\n,Sales,Profit,Wages\n\nLeith,{sales},9,8\n\n\n");
    let first = ": Item,Price / Tea,3 / Rice,4";
    check(
        "a.xlsx",
        &[
            (
                &format!("Results\n\n{}{}", year(2025, 90), year(2024, 40)),
                &[
                    "Results > In euros January 2025: ,Sales,Profit,Wages / Leith,90,9,8",
                    "Results > In euros January 2024: ,Sales,Profit,Wages / Leith,40,9,8",
                ],
            ),
            (
                "2025\n\nEuros\nItem,Price\nTea,3\n\n(a) Net.\n\n2024\n\nEuros\nItem,Price\nTea,2",
                &["2025 > Euros: Item,Price / Tea,3", "2024 > Euros: Item,Price / Tea,2"],
            ),
            (
                "2025\nItem,Price\nTea,3\n2024\nItem,Price\nTea,2",
                &["2025: Item,Price / Tea,3", "2024: Item,Price / Tea,2"],
            ),
            (
                "Item,Price\nTea,3\nRice,4\n\nDelivery\nZone,Days,Fee\nIsles,6,19",
                &[first, "Delivery: Zone,Days,Fee / Isles,6,19"],
            ),
            (
                "Item,Price\nTea,3\nRice,4\n\nSupplier,Land\nNorvale,Sweden",
                &[first, ": Supplier,Land / Norvale,Sweden"],
            ),
            (
                "Item,Price\nTea,3\nRice,4\n\nBeans,2000\nOil,n/a\nSalt,1",
                &[": Item,Price / Tea,3 / Rice,4 / Beans,2000 / Oil,n/a / Salt,1"],
            ),
            (
                "Name,City\nLi,Wuhan\n\nFirms\nFirm,Land\nAcme,Chile",
                &[": Name,City / Li,Wuhan", "Firms: Firm,Land / Acme,Chile"],
            ),
            (
                "Name,City\nLi,Wuhan\nAl,Oslo\nBo,Lund\n\nFirm,Land,Term\nAcme,Chile,long",
                &[": Name,City / Li,Wuhan / Al,Oslo / Bo,Lund", ": Firm,Land,Term / Acme,Chile,long"],
            ),
            ("Name,City\nLi,Wuhan\n\nAnn,Oslo\nBo,Lund", &[": Name,City / Li,Wuhan / Ann,Oslo / Bo,Lund"]),
        ],
    );
}

#[test]
fn an_empty_column_parts_tables_unless_it_is_a_spacer() {
    check(
        "a.xlsx",
        &[
            (
                "Rooms,,,Vans\nRoom,Seats,,Van,Load\nLoft,14,,Ford,950\n,,,Fiat,700",
                &["Rooms: Room,Seats / Loft,14", "Vans: Van,Load / Ford,950 / Fiat,700"],
            ),
            ("a,b\n1,2\n3,4,,c,d\n5,6,,7,8\n,,,9,0", &[": a,b / 1,2 / 3,4 / 5,6", ": c,d / 7,8 / 9,0"]),
            ("Deal,Day,,Firm,Fee\nA1,2026-03-01,,Acme,5", &[": Deal,Day,Firm,Fee / A1,2026-03-01,Acme,5"]),
            ("Item,Plan,,Real,Gap\nTea,3,,4,1", &[": Item,Plan,Real,Gap / Tea,3,4,1"]),
        ],
    );
    check(
        "a.csv",
        &[
            ("Rank,Name,,Team,Wins\n1,Li,,Ops,4", &[": Rank,Name,Team,Wins / 1,Li,Ops,4"]),
            (
                "Item,Price,,Item,Price\n\"Tea\",3,,\"Oil\",4\nRice,1,,,5",
                &[": Item,Price / Tea,3 / Rice,1", ": Item,Price / Oil,4 / ,5"],
            ),
        ],
    );
}

#[test]
fn a_lone_label_in_a_full_table_is_a_section() {
    check(
        "a.csv",
        &[
            (
                "Item,Q1,Q2\nNorth,,\nTea,1,2\n\nSouth,,\nTea,3,4\n\nTotal,4,6",
                &[": Item,Q1,Q2 / [North] Tea,1,2 / [South] Tea,3,4 / Total,4,6"],
            ),
            (
                "Item,Q1,Q2\nAssets\nCash\nBank,1,2\nStock\nTea,3,4",
                &[": Item,Q1,Q2 / [Assets > Cash] Bank,1,2 / [Assets > Stock] Tea,3,4"],
            ),
            (
                "Name,Phone\nLi,1\nBo,\nAnn,2\nAl,\nEd,3\nJo,",
                &[": Name,Phone / Li,1 / Bo, / Ann,2 / Al, / Ed,3 / Jo,"],
            ),
            (
                "Year,Kit,Ad\n2001,,\n2002,a,b\n2003,,\n2004,c,d",
                &[": Year,Kit,Ad / 2001,, / 2002,a,b / 2003,, / 2004,c,d"],
            ),
        ],
    );
    let text = "Item,Q1,Q2\nNorth,,\nTea,1,2\nSouth,,\nTea,3,4";
    let titles: Vec<_> = chunks(&document("a.xlsx", text)).into_iter().map(|chunk| chunk.title).collect();
    assert_eq!(titles, ["Sheet1 > North", "Sheet1 > South"]);
}

#[test]
fn marked_up_tables_are_grids_too() {
    check(
        "a.md",
        &[
            (
                "# Shop\n\nPrices\n\n| Item | **Price** |\n|-|-|\n| [Tea](x) | ~~4~~ 3 |\n| | |\n| `a\\|b` |",
                &["Shop > Prices: Item,Price / Tea,3 / a|b,"],
            ),
            ("|A|B|C|\n|-|-|-|\n|North|\n|x|1|2|\n\n|D|\n|-|\n|y|", &[": A,B,C / [North] x,1,2", ": D / y"]),
            ("<table><tr><td>Tea</td><td>3</td></tr></table>", &[": , / Tea,3"]),
        ],
    );
    check("a.org", &[("* Shop\n| Item | Price |\n|-+-|\n| Tea | 3 |", &["Shop: Item,Price / Tea,3"])]);
}

#[test]
fn a_table_that_runs_over_a_page_is_one() {
    let table = |row| format!("| Item | Price |\n|-|-|\n| {row} |\n\n");
    let pages = [
        table("Tea | 3") + "A footnote.\n\n",
        table("Rice | 4"),
        format!("Last year\n\n{}", table("Tea | 2")),
    ];
    let mut document = Document::of_text(FileType::Pdf, pages.concat());
    document.division_starts = vec![0, pages[0].len(), pages[0].len() + pages[1].len()];
    let found: Vec<_> = grids(&document).iter().map(shown).collect();
    assert_eq!(found, [": Item,Price / Tea,3 / Rice,4", "Last year: Item,Price / Tea,2"]);
}

#[test]
fn a_workbooks_cell_has_its_stored_number_once() {
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let data = tempfile::tempdir().unwrap();
    let workspace = Workspace::detached(fixtures, Vec::new(), data.path().to_owned()).unwrap();
    for path in ["shops.xlsx", "shops.xls", "shops.ods"] {
        let document = read_document(&workspace, path).unwrap();
        let grids = grids(&document);
        let numbers = |name: &str| {
            let (grid, column) = grids
                .iter()
                .find_map(|grid| Some((grid, grid.header.iter().position(|own| own == name)?)))
                .unwrap();
            Vec::from_iter(grid.rows.iter().map(|row| row.cells[column].number))
        };
        assert_eq!(numbers("Sales"), [Some(2_512_345.0), Some(1_249_999.0)], "{path}");
        assert_eq!(numbers("Opened"), [None, None], "{path}");
        assert_eq!(numbers("Order"), [Some(417.0); 2], "{path}");
        assert_eq!(numbers("Freight"), [Some(1200.0), None], "{path}");
        assert_eq!(numbers("Load"), [None, None], "{path}");
    }
}

#[test]
fn numbers_keep_their_cells_when_a_credential_is_masked() {
    let mut document = document("a.xlsx", &format!("Token,Cost\nghp_{},2.5M", "aZ7q".repeat(9)));
    document.numbers = vec![(document.text.find("2.5M").unwrap(), Some(2_512_345.0))];
    assert!(!document.mask("a.xlsx").is_empty());
    let published = Document::from_portable(document.portable(), "a.xlsx", 0).unwrap();
    assert_eq!(grids(&published)[0].rows[0].cells[1].number, Some(2_512_345.0));
}

#[test]
fn any_sheet_gives_square_grids_whose_rows_are_quoted_alike() {
    let cells = ["", "", "", "Tea", "Rice", "Item", "3", "40", "2025", "2026", "Note:", "é"];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3000 {
        let (height, width) = (random.usize(..12), random.usize(1..8));
        let (gutter, gaps) = (random.usize(..8), random.u8(2..9));
        let mut row = |_| {
            let width = if random.u8(..gaps) == 0 { random.usize(..2) } else { width };
            Vec::from_iter(
                (0..width).map(|at| if at == gutter { "" } else { cells[random.usize(..cells.len())] }),
            )
            .join(",")
        };
        let text = Vec::from_iter((0..height).map(&mut row)).join("\n");
        for document in ["a.csv", "a.xlsx"].map(|path| document(path, &text)) {
            assert!(
                grids(&document)
                    .iter()
                    .all(|grid| grid.rows.iter().all(|row| row.cells.len() == grid.header.len()))
            );
            let outcome = std::panic::catch_unwind(|| assert_quoted_alike(&document));
            assert!(outcome.is_ok(), "{text:?}");
        }
    }
}
