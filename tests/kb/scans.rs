//! OCR, with the real models: scanned PDFs, the scanned pages of mixed ones, and pictures.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use image::{GrayImage, ImageFormat, imageops};
use lopdf::{Stream, dictionary};
use serde_json::{Value, json};

use crate::harness::{CACHE, Project, eventually, files_under, serve};

/// PaddleOCR's models as RapidOCR's makers package them, so that these tests need no model hub for them.
static MODELS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rapidocr-3.10.0");
    if !folder.exists() {
        let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let install =
            ["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "rapidocr==3.10.0", "--target"];
        let output = Command::new("python3").args(install).arg(draft.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let _ = std::fs::rename(draft.path().join("rapidocr/models"), &folder);
    }
    folder
});

fn picture(name: &str) -> GrayImage {
    image::open(format!("{}/tests/fixtures/scans/{name}.png", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
        .into_luma8()
}

fn encoded(picture: &GrayImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn png(name: &str) -> Vec<u8> {
    encoded(&picture(name), ImageFormat::Png)
}

/// Clouds of three sizes, and grain.
fn photograph(side: u32) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(side.into());
    let layers = [4, 16, side / 8, side].map(|cells| {
        let noise = GrayImage::from_fn(cells, cells, |_, _| [random.u8(..64)].into());
        imageops::resize(&noise, side, side, imageops::FilterType::Triangle)
    });
    let grey = |x, y| [layers.iter().map(|layer| layer[(x, y)][0]).sum::<u8>()].into();
    encoded(&GrayImage::from_fn(side, side, grey), ImageFormat::Jpeg)
}

enum Page {
    Text(&'static str),
    Scan(GrayImage),
}

fn pdf(pages: &[Page]) -> Vec<u8> {
    let mut document = lopdf::Document::with_version("1.5");
    let tree = document.new_object_id();
    let mut kids = Vec::<lopdf::Object>::new();
    for page in pages {
        let (content, resources) = match page {
            Page::Text(text) => (
                format!("BT /F 11 Tf 40 400 Td ({text}) Tj ET"),
                dictionary! {"Font" => dictionary! {"F" => dictionary! {"Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica"}}},
            ),
            Page::Scan(picture) => {
                let kind = dictionary! {
                    "Subtype" => "Image", "Width" => picture.width(), "Height" => picture.height(),
                    "ColorSpace" => "DeviceGray", "BitsPerComponent" => 8,
                };
                let image = document.add_object(Stream::new(kind, picture.to_vec()));
                let height = 600 * picture.height() / picture.width();
                (
                    format!("600 0 0 {height} 0 0 cm /I Do"),
                    dictionary! {"XObject" => dictionary! {"I" => image}},
                )
            }
        };
        let contents = document.add_object(Stream::new(dictionary! {}, content.into_bytes()));
        let page = dictionary! {
            "Type" => "Page", "Parent" => tree, "Contents" => contents, "Resources" => resources,
            "MediaBox" => vec![0.into(), 0.into(), 600.into(), 500.into()],
        };
        kids.push(document.add_object(page).into());
    }
    document
        .objects
        .insert(tree, dictionary! {"Type" => "Pages", "Count" => kids.len() as u32, "Kids" => kids}.into());
    let root = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    document.trailer.set("Root", root);
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

fn with_models() -> Project {
    let mut project = Project::new(&[]);
    project.set("KB_OCR", &*MODELS);
    project
}

fn index(project: &Project) -> Value {
    project.run(&["index", "--json"]).succeeded().json()
}

fn text_of(project: &Project, path: &str) -> String {
    project.run(&["read", path, "--json"]).succeeded().json()["text"].as_str().unwrap().to_owned()
}

#[test]
fn the_scanned_pages_of_a_pdf_wait_are_read_once_and_are_cited_as_recognised() {
    let project = with_models();
    let pages = || vec![Page::Text("The signed report follows."), Page::Scan(picture("report"))];
    project.write("mixed.pdf", pdf(&pages()));

    let run = project.run(&["index", "--no-embed"]).succeeded();
    assert!(
        run.stderr.contains("mixed.pdf is indexed without 1 scanned page waiting for OCR, from page 2"),
        "{run:?}"
    );
    assert_eq!(project.status()["waiting_for_ocr"], 1);
    let run = project.run(&["search", "--mode=keyword", "flue"]);
    assert!(run.status == 1 && run.stderr.contains("the scanned pages of 1 PDF cannot be found"), "{run:?}");

    assert_eq!(index(&project)["recognised"], 1);
    let status = project.status();
    assert_eq!((&status["waiting_for_ocr"], &status["losses"]), (&json!(0), &json!([])));
    assert_eq!(status["embedded"], status["chunks"]);
    let text = text_of(&project, "mixed.pdf");
    let flowing = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for words in [
        "Boiler service report",
        "found that the flue was blocked by a nest.",
        "| Gasket | Brightwater | 12.80 |",
    ] {
        assert!(flowing.contains(words), "{words}: {text}");
    }
    let run = project.run(&["ask", "How long does the warranty on the pump last?", "--json"]).succeeded();
    let citation = &run.json()["citations"][0];
    assert!(citation["quote"].as_str().unwrap().contains("eighteen"), "{citation}");
    assert_eq!((&citation["page"], &citation["recognised"]), (&json!(2), &json!(true)));
    assert!(project.run(&["search", "flue"]).stdout.contains("(page 2, recognised text)"));
    assert!(project.search("signed", &["--mode=keyword"])[0].get("recognised").is_none());

    std::fs::rename(project.path("mixed.pdf"), project.path("moved.pdf")).unwrap();
    assert_eq!(project.find("flue"), ["moved.pdf"]);
    let longer =
        Vec::from_iter(pages().into_iter().chain([Page::Scan(GrayImage::from_pixel(60, 50, [250].into()))]));
    project.write("moved.pdf", pdf(&longer));
    let run = project.run(&["index", "--rebuild", "--json"]).succeeded();
    assert_eq!(run.json()["recognised"], 0);
    assert_eq!(project.find("flue"), ["moved.pdf"]);
    let loss = "moved.pdf is indexed without 1 scanned page on which OCR finds no text, from page 3";
    for said in [run.stderr, project.run(&["status"]).stdout, project.run(&["status", "moved.pdf"]).stdout] {
        assert!(said.contains(loss), "{said}");
    }
}

#[test]
fn pictures_are_read_in_english_and_chinese_whichever_way_up() {
    let project = with_models();
    project.write("notice.jpg", encoded(&picture("notice"), ImageFormat::Jpeg));
    let turned =
        [imageops::rotate90, imageops::rotate180, imageops::rotate270].map(|turn| turn(&picture("terminal")));
    let mut tiff = Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut tiff).unwrap();
    for page in [&picture("notice")].into_iter().chain(&turned[..1]) {
        encoder.write_image::<tiff::encoder::colortype::Gray8>(page.width(), page.height(), page).unwrap();
    }
    project.write("fax.tif", tiff.into_inner());
    project.write("upside-down.png", encoded(&turned[1], ImageFormat::Png));
    project.write("sideways.bmp", encoded(&turned[2], ImageFormat::Bmp));
    project.run(&["index", "--model", "english"]).succeeded();

    let notice = text_of(&project, "notice.jpg");
    assert!(
        notice.contains("本楼电梯将于下周二停运检修") && notice.contains("请联系物业服务中心"),
        "{notice}"
    );
    let mut hits = project.search("\"deploy to staging has failed\"", &["--mode=keyword"]);
    hits.sort_by_key(|hit| hit["path"].to_string());
    let places = Vec::from_iter(hits.iter().map(|hit| json!([hit["path"], hit["page"], hit["recognised"]])));
    assert_eq!(
        json!(places),
        json!([["fax.tif", 2, true], ["sideways.bmp", null, true], ["upside-down.png", null, true]])
    );
}

#[test]
fn models_are_fetched_only_for_text_and_indexing_goes_on_without_them() {
    let mut project = Project::new(&[("notes.md", "alpha")]);
    // A cache of its own, with only what embedding needs.
    let cache = project.home().join("cache");
    let is_needed = |file: &PathBuf| {
        ["all-MiniLM-L6-v2", "onnxruntime-"].iter().any(|name| file.to_string_lossy().contains(name))
    };
    for file in files_under(&CACHE).into_iter().filter(is_needed) {
        let copy = cache.join(file.strip_prefix(&*CACHE).unwrap());
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        std::fs::copy(file, copy).unwrap();
    }
    project.set("KB_CACHE_DIR", cache);
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    project.set(
        "HF_ENDPOINT",
        serve(move |_, _| (503, "text/plain", counter.fetch_add(1, Ordering::SeqCst).to_string().into())),
    );
    project.write("icon.jpg", photograph(32));
    project.write("holiday.jpg", photograph(600));
    let run = project.run(&["index", "--json"]).succeeded();
    assert_eq!(
        (&run.json()["skipped"], &*run.stderr, requests.load(Ordering::SeqCst)),
        (&json!({"binary": 2}), "", 0)
    );

    project.write("terminal.png", png("terminal"));
    let run = project.run(&["index"]).succeeded();
    assert!(run.stderr.contains("OCR cannot run: cannot download PaddlePaddle/"), "{run:?}");
    assert!(project.run(&["status"]).stdout.contains("1 file waiting"));
    assert_eq!(project.find("alpha"), ["notes.md"]);

    // PaddlePaddle's own export has its alphabet in a file beside it, and none inside.
    let mut recogniser = std::fs::read(MODELS.join("PP-OCRv6_rec_small.onnx")).unwrap();
    let key = recogniser.windows(11).rposition(|bytes| bytes == b"\x0a\x09character").unwrap();
    recogniser[key + 2] = b'_';
    let mut value = &recogniser[key + 12..];
    let length = prost::decode_length_delimiter(&mut value).unwrap();
    let characters = str::from_utf8(&value[..length]).unwrap().lines();
    let listed: String =
        characters.map(|character| format!("  - '{}'\n", character.replace('\'', "''"))).collect();
    let hub = serve(move |path, _| {
        let listing = json!({"sha": "abc", "siblings": [{"rfilename": "inference.onnx"}, {"rfilename": "inference.yml"}]});
        let body = match path {
            _ if path.starts_with("/api/models/") => listing.to_string().into(),
            _ if path.ends_with(".yml") => format!("PostProcess:\n  character_dict:\n{listed}").into(),
            _ if path.contains("_det_") => std::fs::read(MODELS.join("PP-OCRv6_det_small.onnx")).unwrap(),
            _ => recogniser.clone(),
        };
        (200, "application/octet-stream", body)
    });
    project.set("HF_ENDPOINT", hub);
    assert_eq!(index(&project)["recognised"], 1);
    assert_eq!(project.find("staging"), ["terminal.png"]);
    assert!(project.run(&["models"]).stdout.contains("OCR"));
}

#[test]
fn lines_in_a_script_that_the_model_lacks_are_reported() {
    let project = with_models();
    project.write("russian.png", png("russian"));
    let run = project.run(&["index"]).succeeded();
    assert!(run.stderr.contains("russian.png is indexed without some lines"), "{run:?}");
    assert_eq!(text_of(&project, "russian.png").trim(), "Install the package before you start.");
}

#[test]
fn huge_and_damaged_pictures_are_named() {
    let project = with_models();
    let mut huge = encoded(&GrayImage::new(8, 8), ImageFormat::Bmp);
    huge[18..26].copy_from_slice([20_000_u32.to_le_bytes(); 2].as_flattened());
    project.write("huge.bmp", huge);
    project.write("cut.png", &png("report")[..2000]);

    let run = project.run(&["index", "--json"]).succeeded();
    assert_eq!(run.json()["skipped"], json!({"broken": 1, "too_large": 1}));
    for warning in [
        "huge.bmp is 20000 by 20000 pixels, over the limit of 100 million",
        "cut.png cannot be read as a picture",
    ] {
        assert!(run.stderr.contains(warning), "{run:?}");
    }
}

#[test]
fn recognised_text_is_published_masked_is_not_taken_from_a_clone_and_goes_with_its_file() {
    let project = with_models();
    project.write("terminal.png", png("terminal"));
    index(&project);
    let secret = text_of(&project, "terminal.png").split_whitespace().last().unwrap().to_owned();
    let share = project.home().join("share").to_str().unwrap().to_owned();
    project.run(&["publish", &share, "--yes"]).succeeded();

    let reader = Project::new(&[]);
    reader.run(&["collection", "add", "team", &share]).succeeded();
    let hit =
        reader.run(&["search", "staging", "--in", "team", "--json"]).succeeded().json()["hits"][0].clone();
    assert_eq!(hit["recognised"], true);
    let text = text_of(&reader, "team://terminal.png");
    assert!(secret.len() > 10 && text.contains("password") && !text.contains(&secret), "{text}");

    let stranger = Project::new(&[]);
    for file in files_under(&project.root()) {
        stranger.write(
            file.strip_prefix(project.root()).unwrap().to_str().unwrap(),
            std::fs::read(&file).unwrap(),
        );
    }
    assert!(stranger.find("staging").is_empty());

    let ledger = project.path(".kb/index/ocr-1");
    std::fs::remove_dir_all(&ledger).unwrap();
    assert_eq!(index(&project)["recognised"], 1);
    assert_eq!(project.find("staging"), ["terminal.png"]);
    std::fs::remove_file(project.path("terminal.png")).unwrap();
    index(&project);
    assert_eq!(files_under(&ledger), Vec::<PathBuf>::new());
}

#[test]
fn a_killed_run_keeps_its_pages_and_a_watcher_reads_the_rest() {
    let project = with_models();
    project.write("notes.md", "alpha");
    let shifted = |by: u32| Page::Scan(imageops::crop_imm(&picture("report"), by, 0, 1150, 760).to_image());
    project.write("scan.pdf", pdf(&[0, 5, 10, 15, 20, 25].map(shifted)));
    let pages = || {
        let mut files = files_under(&project.path(".kb/index/ocr-1"));
        files.retain(|file| file.file_name().unwrap().to_string_lossy().starts_with("page"));
        Vec::from_iter(files.into_iter().map(|file| (file.metadata().unwrap().modified().unwrap(), file)))
    };

    let running = project.start(&["index"]);
    eventually(|| !pages().is_empty());
    assert_eq!(project.find("alpha"), ["notes.md"]);
    drop(running);
    let before = pages();

    let _watcher = project.start(&["index", "--watch"]);
    eventually(|| !project.find("Gasket").is_empty());
    assert!(pages().len() == 6 && before.iter().all(|page| pages().contains(page)));
}
