//! PaddleOCR's two models. One marks where the lines of a picture are, and the other reads a line.

mod files;
mod lowering;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use image::GrayImage;
use ort::environment::Environment;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use ort::value::Tensor;
use yaml_rust2::{Yaml, YamlLoader};

pub use files::OcrFiles;

use super::pool::Pool;

/// Each worker's share of its pool's budget. That allows four recognisers, and one detector, which keeps up with them.
const DETECTOR_BYTES: u64 = 1 << 30;
const RECOGNISER_BYTES: u64 = 250 << 20;
/// The mean and the deviation of each channel in the models' training.
const DETECTOR_CHANNELS: [(f32, f32); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];
const RECOGNISER_CHANNELS: [(f32, f32); 3] = [(0.5, 0.5); 3];
/// The height of a line in the recogniser as it is published.
const PUBLISHED_HEIGHT: u32 = 48;

pub struct Ocr {
    detector: Pool<Session>,
    recogniser: Pool<Session>,
    /// What each class stands for. The first is CTC's blank.
    alphabet: Vec<String>,
    /// The height in pixels at which it reads a line.
    pub line_height: u32,
}

pub struct Character<'a> {
    pub text: &'a str,
    /// As a share of the line's width.
    pub place: f32,
    pub probability: f32,
}

impl Ocr {
    /// Each side of a picture that the detector looks at is a multiple of this.
    pub const STRIDE: u32 = 32;

    pub(super) fn load(files: &OcrFiles, environment: &Environment) -> Result<Self> {
        let read = |file: &Path| fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let with_recogniser = |graph: Vec<u8>, line_height| {
            let recogniser = workers(graph, RECOGNISER_BYTES, environment)?;
            let line = GrayImage::new(line_height, line_height);
            recogniser.with_worker(|session| run(session, &line, RECOGNISER_CHANNELS, |_, _| Ok(())))?;
            anyhow::Ok((recogniser, line_height))
        };
        let published = read(&files.recogniser)?;
        let lowered =
            lowering::lowered(&published).and_then(|graph| with_recogniser(graph, lowering::HEIGHT).ok());
        let (recogniser, line_height) = lowered
            .map_or_else(|| with_recogniser(published, PUBLISHED_HEIGHT), Ok)
            .with_context(|| format!("cannot load {}", files.recogniser.display()))?;
        let listed = recogniser.with_worker(|session| Ok(session.metadata()?.custom("character")))?;
        let characters = match listed.filter(|listed| !listed.is_empty()) {
            Some(listed) => listed.lines().map(str::to_owned).collect(),
            None => characters_in(&files.settings())?,
        };
        let ocr = Self {
            detector: workers(read(&files.detector)?, DETECTOR_BYTES, environment)
                .with_context(|| format!("cannot load {}", files.detector.display()))?,
            recogniser,
            alphabet: [vec![String::new()], characters, vec![" ".to_owned()]].concat(),
            line_height,
        };
        ocr.detect(&GrayImage::new(Self::STRIDE, Self::STRIDE))?;
        ocr.recognise(&[GrayImage::new(line_height, line_height)])?;
        Ok(ocr)
    }

    /// For each pixel, the probability that it is in the core of a line.
    pub fn detect(&self, picture: &GrayImage) -> Result<Vec<f32>> {
        self.detector.with_worker(|session| {
            run(session, picture, DETECTOR_CHANNELS, |_, map| {
                ensure!(map.len() == picture.len(), "the detection model marks no lines");
                Ok(map.to_vec())
            })
        })
    }

    /// Reads each line by itself, on all cores.
    pub fn recognise(&self, lines: &[GrayImage]) -> Result<Vec<Vec<Character<'_>>>> {
        self.recogniser.map(lines, |session, line| {
            run(session, line, RECOGNISER_CHANNELS, |classes, steps| {
                let known = self.alphabet.len();
                ensure!(
                    classes == known,
                    "the recognition model has {classes} classes, and its alphabet {known}"
                );
                Ok(self.decode(steps))
            })
        })
    }

    /// Greedy CTC: the likeliest class of each step, without blanks and repeats.
    fn decode(&self, probabilities: &[f32]) -> Vec<Character<'_>> {
        let steps = probabilities.chunks_exact(self.alphabet.len());
        let (count, mut characters, mut previous) = (steps.len(), Vec::<Character>::new(), 0);
        for (step, classes) in steps.enumerate() {
            // Most steps are settled by the blank, or by one of the first classes.
            let class = classes.iter().position(|&probability| probability > 0.5).unwrap_or_else(|| {
                (0..classes.len()).max_by(|&a, &b| classes[a].total_cmp(&classes[b])).unwrap_or(0)
            });
            let probability = classes[class];
            match characters.last_mut() {
                _ if class == 0 => {}
                Some(last) if class == previous => last.probability = last.probability.max(probability),
                _ => {
                    let place = (step as f32 + 0.5) / count as f32;
                    characters.push(Character { text: &self.alphabet[class], place, probability });
                }
            }
            previous = class;
        }
        characters
    }
}

fn workers(graph: Vec<u8>, bytes_each: u64, environment: &Environment) -> Result<Pool<Session>> {
    let (graph, environment) = (Arc::new(graph), environment.clone());
    Pool::new(bytes_each, move || {
        let plainly = |error: ort::Error<SessionBuilder>| anyhow!("{error}");
        Ok(Session::builder(&environment)?
            .with_intra_threads(1)
            .map_err(plainly)?
            // No two inputs have the same size, so a plan of their memory would only add to it.
            .with_memory_pattern(false)
            .map_err(plainly)?
            .commit_from_memory(&graph)?)
    })
}

/// `read` gets the length of the output's last axis, and the output.
fn run<T>(
    session: &mut Session,
    picture: &GrayImage,
    channels: [(f32, f32); 3],
    read: impl FnOnce(usize, &[f32]) -> Result<T>,
) -> Result<T> {
    let mut values = Vec::with_capacity(3 * picture.len());
    for (mean, deviation) in channels {
        values.extend(picture.iter().map(|&grey| (f32::from(grey) / 255.0 - mean) / deviation));
    }
    let input = Tensor::from_array(([1, 3, picture.height() as usize, picture.width() as usize], values))?;
    let outputs = session.run(ort::inputs![input])?;
    let output = outputs.values().next().context("the model has no output")?;
    let (shape, values) = output.try_extract_tensor::<f32>()?;
    read(shape.last().map_or(0, |&length| length as usize), values)
}

/// PaddlePaddle's own exports list the characters in a file beside the model.
fn characters_in(settings: &Path) -> Result<Vec<String>> {
    let characters = || {
        let documents = YamlLoader::load_from_str(&fs::read_to_string(settings)?)?;
        let listed = documents.first().and_then(|yaml| yaml["PostProcess"]["character_dict"].as_vec());
        let text = |character: &Yaml| match character {
            Yaml::Integer(digit) => digit.to_string(),
            character => character.as_str().unwrap_or_default().to_owned(),
        };
        anyhow::Ok(listed.context("it has no character_dict")?.iter().map(text).collect())
    };
    characters().with_context(|| format!("cannot read the model's alphabet from {}", settings.display()))
}
