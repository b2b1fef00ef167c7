//! What every driver must do. Each case runs on each driver, over `ws` and `wss`, against the loopback relay.
#![cfg(test)]

/// Makes a test of each case for each driver, over the schemes that are named.
macro_rules! cases {
    ($schemes:tt: $($case:ident),+ $(,)?) => {$(
        mod $case {
            cases!(@on $case, smol, Smol, $schemes);
            cases!(@on $case, mio, Mio, $schemes);
        }
    )+};
    (@on $case:ident, $module:ident, $runtime:ident, [$($scheme:ident),+]) => {
        mod $module {$(
            #[test]
            fn $scheme() {
                super::super::$case(&crate::world::World::$scheme(crate::drivers::Runtime::$runtime));
            }
        )+}
    };
}

mod drivers;
mod peer;
mod proxy;
mod world;

mod dialling;
mod sessions;
mod streams;
mod trust;
