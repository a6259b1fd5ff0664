//! The simulator as a WebAssembly module. `src/playground` defines the requests and the replies.

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
#[derive(Default)]
pub struct Playground(rollsim::Playground);

#[wasm_bindgen]
impl Playground {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes a request as JSON, and gives the reply as JSON.
    pub fn answer(&mut self, request: &str) -> String {
        self.0.answer(request)
    }
}
