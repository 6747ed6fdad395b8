//! Tools that a Toolyard host's client declares and answers.
