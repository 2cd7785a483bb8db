//! The manual, a page per topic.

/// Makes a module of each page in `docs/`. A link's first definition wins, so here the pages lead to each other's
/// modules, and in the repository to each other's files.
macro_rules! pages {
    ($($(#[$gate:meta])* $page:ident,)*) => {
        pages!(@each concat!($("[", stringify!($page), ".md]: ../", stringify!($page), "/index.html\n"),*), $($(#[$gate])* $page,)*);
    };
    (@each $links:expr, $($(#[$gate:meta])* $page:ident,)*) => {$(
        $(#[$gate])*
        #[doc = concat!($links, "\n", include_str!(concat!("../docs/", stringify!($page), ".md")))]
        pub mod $page {}
    )*};
}

pages! {
    runs,
    promises,
    safety,
    policies,
    #[cfg(feature = "schema")]
    tools,
    configuration,
    recipes,
    changes,
    supervision,
    deploying,
    review_bot,
    #[cfg(feature = "websocket")]
    remote,
    testing,
    troubleshooting,
    tracing,
    #[cfg(feature = "schema")]
    adapters,
    performance,
    versions,
}

#[cfg(all(doctest, feature = "schema"))]
#[doc = include_str!("../README.md")]
mod readme {}
