//! Turns a text into a vector of length one.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::thread::available_parallelism;

use rten::{Model, RunOptions, ThreadPool, Value};
use sha2::{Digest, Sha256};
use toolyard_base::hex;

use super::wordpiece::WordPiece;

pub(super) const WEIGHTS: &str = "onnx/model.onnx";
pub(super) const VOCABULARY: &str = "vocab.txt";

/// The SHA-256 that each file must have, in hexadecimal.
pub(super) struct Checksums {
    pub(super) vocabulary: String,
    pub(super) weights: String,
}

pub(super) struct Encoder {
    model: Model,
    tokenizer: WordPiece,
    pool: Arc<ThreadPool>,
    /// Names the content of the model's files, wherever they are.
    pub(super) fingerprint: String,
    pub(super) dimensions: usize,
}

impl Encoder {
    /// The bytes that are checked are those that are used, and none is parsed before that.
    pub(super) fn load(folder: &Path, expected: Option<&Checksums>) -> Result<Self, String> {
        let unusable = |path: &Path, cause: String| format!("cannot use {}: {cause}", path.display());
        let path = folder.join(VOCABULARY);
        let vocabulary = fs::read_to_string(&path).map_err(|error| unusable(&path, error.to_string()))?;
        if let Some(expected) = expected {
            check(&Sha256::digest(&vocabulary), &expected.vocabulary)
                .map_err(|cause| unusable(&path, cause))?;
        }
        let tokenizer = WordPiece::new(&vocabulary).map_err(|cause| unusable(&path, cause))?;

        let path = Some(folder.join(WEIGHTS)).filter(|path| path.exists());
        let path = path.unwrap_or_else(|| folder.join("model.onnx"));
        let weights = fs::read(&path).map_err(|error| unusable(&path, error.to_string()))?;
        let hasher = Sha256::new().chain_update(&weights);
        if let Some(expected) = expected {
            check(&hasher.clone().finalize(), &expected.weights).map_err(|cause| unusable(&path, cause))?;
        }
        let fingerprint = hex(&hasher.chain_update(&vocabulary).finalize()[..16]);
        let model = contained(|| Ok(Model::load(weights)?)).map_err(|cause| unusable(&path, cause))?;

        // A pool of its own leaves cores to the host, and ends with the encoder.
        let threads = available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4));
        let pool = Arc::new(ThreadPool::with_num_threads(threads));
        let mut encoder = Self { model, tokenizer, pool, fingerprint, dimensions: 0 };
        encoder.dimensions = encoder.embed("").map_err(|cause| unusable(&path, cause))?.len();
        Ok(encoder)
    }

    /// One text at a time: with no padding, a vector does not depend on the other texts.
    pub(super) fn embed(&self, text: &str) -> Result<Vec<f32>, String> {
        contained(|| {
            let tokens = self.tokenizer.encode(text);
            let count = tokens.len();
            let mut inputs =
                vec![(self.model.node_id("input_ids")?, Value::from_shape([1, count], tokens)?.into())];
            for (name, fill) in [("attention_mask", 1_i32), ("token_type_ids", 0)] {
                if let Some(input) = self.model.find_node(name) {
                    inputs.push((input, Value::from_shape([1, count], vec![fill; count])?.into()));
                }
            }
            let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&self.pool)));
            let [output] =
                self.model.run_n(inputs, [self.model.node_id("last_hidden_state")?], Some(options))?;
            let ([_, _, dimensions], states) = output.into_shape_vec::<f32, 3>()?;
            let mut sum = vec![0.0; dimensions];
            for (position, value) in states.iter().enumerate() {
                sum[position % dimensions] += value;
            }
            let length = dot(&sum, &sum).sqrt();
            if dimensions == 0 || !length.is_finite() {
                return Err("the model's output is not a vector of numbers".into());
            }
            Ok(sum.iter().map(|value| value / length.max(f32::MIN_POSITIVE)).collect())
        })
    }
}

fn check(digest: &[u8], expected: &str) -> Result<(), String> {
    let found = hex(digest);
    if found.eq_ignore_ascii_case(expected) {
        Ok(())
    } else {
        Err(format!("its SHA-256 is {found}, not {expected}"))
    }
}

/// A model file is a program, and a malformed one can panic the runtime.
fn contained<T>(work: impl FnOnce() -> Result<T, Box<dyn std::error::Error>>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("the model is malformed".to_owned()),
    }
}

/// Sums in eight lanes, which the compiler can vectorise.
pub(super) fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        lanes = std::array::from_fn(|lane| lanes[lane] + left[lane] * right[lane]);
    }
    lanes.iter().sum::<f32>() + left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum::<f32>()
}
