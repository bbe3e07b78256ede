//! Tables as people and programs write them: read as they are meant, or refused.

use crate::*;

fn with_file<T>(text: &str, read: impl FnOnce(PathBuf) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("table.csv"), text).unwrap();
    read(folder.path().join("table.csv"))
}

fn elements(text: &str) -> sonofem::Result<Table> {
    with_file(text, |path| Table::of_elements(path, None))
}

#[test]
fn headings_may_have_spaces_fillers_and_units_in_words() {
    for text in [
        "x [mm] y [mm] z (mm) a b c\n1.5 2 3 7 8 9\n4 5 6.5 7 8 9",
        "x y z\n(mm) (mm) (mm)\n1.5 2 3\n4 5 6.5",
        "% Made by a script\n% x y z\n1.5\t 2  3\n4 5\t6.5",
        "Element,X Position (inches),pos_y,Centre z in mm\nA,1.5,2,3\nB,4,5,6.5",
        "x,y,z,note\n1.5,2,3,\"cracked,\nsince May\"\n4,5,6.5,",
        "name,x,y,z\nE1,1.5,2,3\nE2,4,5,6.5\nTotal,5.5,7,9.5\nMean:,2.75,3.5,4.75",
        "```csv\nx,y,z\n１．５,2,3\n4,5,6.5\n```",
        "x,y,z,center_x\n1.5,2,3,1.50\n4,5,6.5,4",
        "2\n1.5,2,3\n4,5,6.5",
        "Element position x,y,z\nx,y,z\n1.5,2,3\n4,5,6.5",
        "# positions in m\n# phase corrected array\n1.5 2 3\n4 5 6.5",
        "1.5D+00 2 3\n4 5 0.65d1",
        "# x y z in mm\n1.5 2 3\n4 5 6.5",
        "name\tx mm\ty mm\tz mm\nElement 1\t1.5\t2\t3\nElement 2\t4\t5\t6.5",
        "An array of 2 elements\nring\tx\ty\tz\tserial\n\t1.5\t2\t3\t7\n2\t4\t5\t6.5\t8",
    ] {
        let table = elements(text).unwrap();
        assert_eq!(["x", "y", "z"].map(|name| table.column(name).unwrap()), [[1.5, 4.0], [2.0, 5.0], [3.0, 6.5]]);
    }
    let table = elements("x,y,z,Amplitude (%),Phase (Degrees)\n0,0,0,50,180").unwrap();
    assert_eq!(["amplitude", "phase"].map(|name| table.column(name).unwrap()), [[0.5], [std::f64::consts::PI]]);
    for text in ["phase\n0,5\n-1,25\n2", "phase,\n0.5,\n-1.25,\n2,"] {
        assert_eq!(with_file(text, Table::of_phases).unwrap().column("phase").unwrap(), [0.5, -1.25, 2.0]);
    }
    with_file("x (in),y (in),z (in)\n1,2,3", |path| Array::read(path, 25.4e-3)).unwrap();
}

#[test]
fn an_unknown_first_column_is_named_as_unused_unless_it_labels_the_rows() {
    for (cells, is_unused) in [(["7", "2"], false), (["A", "A"], false), (["1", "1"], true), (["1", "0.5"], true)] {
        let table = elements(&format!("weight,x,y,z\n{},1,2,3\n{},4,5,6", cells[0], cells[1])).unwrap();
        assert_eq!(table.unused() == ["weight"], is_unused, "{cells:?}");
    }
}

#[test]
fn thousands_may_be_grouped_where_the_table_shows_its_decimal_mark() {
    for (text, wanted) in [
        ("x,y,z\n\"-1,250.5\",\"1,250\",\"1,000,000\"", [-1250.5, 1250.0, 1e6]),
        ("x;y;z\n-1.250,5;1.250;1.000.000", [-1250.5, 1250.0, 1e6]),
        ("x;y;z\n-1\u{a0}250,5;1 250;1\u{202f}000\u{202f}000", [-1250.5, 1250.0, 1e6]),
        ("x\ty\tz\n-1'250.5\t1’250\t1e6", [-1250.5, 1250.0, 1e6]),
        ("x,y,z\n0.5,\"60,000\",3", [0.5, 6e4, 3.0]),
        ("x,y,z\n1.250,250,3", [1.25, 250.0, 3.0]),
        ("x;y;z\n1,250;250;3", [1.25, 250.0, 3.0]),
        ("x\ty\tz\n1,250\t0\t75,000", [1.25, 0.0, 75.0]),
        ("x;y;z\n1.250;250;0.125", [1.25, 250.0, 0.125]),
    ] {
        let table = elements(text).unwrap();
        assert_eq!(["x", "y", "z"].map(|name| table.column(name).unwrap()[0]), wanted, "{text}");
    }
}

#[test]
fn a_table_that_could_be_misread_is_refused() {
    for (text, cause) in [
        ("1.0e+00 1.5 2 3\n2.0e+00 4 5 6.5", "may number the rows"),
        ("# r theta phi\n1.5 2 3\n4 5 6.5", "the header is `r, theta, phi`"),
        ("# Made by a script\n# x,y,phase\n1.5,2,3\n4,5,6.5", "the header is `x, y, phase`"),
        ("# rho, theta, phi\n# made today\n1.5 2 3\n4 5 6.5", "the header is `rho, theta, phi`"),
        ("65,1.5,2,3\n66,4,5,6.5", "may number the rows"),
        ("1.5,2,3,4,5\n4,5,6.5,7,8\n1,2,3,4,5", "may lie on their side"),
        ("1.5,,\n1.5,2,3\n4,5,6.5", "table.csv:1: has one number"),
        ("Serial no x y z\n1 1.5 2 3", "table.csv:1: the header has 5 words"),
        ("x,y,z,note\n1.5,2,3,\"a\n4,5,6.5,b\n7,8,9,c", "table.csv:2: a quotation mark"),
        ("n,x,y,z\n1,1,2,3\n2,4,5,6\nAll,2.5,3.5,4.5", "table.csv:4: the row has no number"),
        ("x;y;z\n1,5;2.5;3", "`y` is \"2.5\", but other cells have `,`"),
        ("x,y,z\n\"1,20.5\",2,3", "which is not a number"),
        ("x,y,z\n250,2,3\n\"1,250\",2,3", "table.csv:3: `x` is \"1,250\", whose mark may be decimal"),
        ("x;y;z\n1.250;250;3", "may group thousands"),
        ("x\ty\tz\n1,250\t250\t3", "may group thousands"),
        ("x;y;z\n0.5;2;3\n1,250;2;3", "may group thousands"),
        ("x;y;z\n1.250;1,250;3", "may group thousands"),
        ("x,y,z,center_x\n1,2,3,4", "`center_x`: is the second that gives `x`, with other values"),
        (&",".repeat(2 << 20), "table.csv:1: the line is over the limit"),
    ] {
        assert_refused(elements(text), &[cause]);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    assert_refused(Table::of_elements(&file, None), &["limit of 64 MiB"]);
    assert_refused(Case::load(&file, &[]), &["limit of 64 MiB"]);
}

#[test]
fn phases_that_were_sorted_by_another_column_are_refused() {
    let phased = |elements: &str, phases: &str| {
        let array = with_file(elements, |path| Array::read(path, 1e-3)).unwrap();
        let phases = Some(with_file(phases, Table::of_phases).unwrap());
        let array = Array { element_diameter: Some(1e-3), phases, ..array };
        plate().source(Source::array(array).frequency(5e5).pressure(1.0)).validate()
    };
    let (forwards, backwards) = ("n,x,y,z,phase\n1,0,0,0,2\n2,5,0,0,1", "n,x,y,z,phase\n2,5,0,0,1\n1,0,0,0,2");
    assert_refused(phased(forwards, backwards), &["sources.1.phases", "table.csv:3: the row is out of order"]);
    phased(forwards, forwards).and(phased(backwards, backwards)).unwrap();
}
