//! The welcome guide.

use super::{Language, Phrase};
use crate::autopilot::Guide;

super::phrases! { pub(super),
    TITLE = "Welcome to Autopilot", "Te damos la bienvenida a Autopilot";
    INTRO = "Hermes answers briefly, and shows the rest here. Try asking:",
        "Hermes responde en pocas palabras y muestra el resto aquí. Prueba a pedirle:";
    MAIL = "Show my unread mail", "Muéstrame mi correo sin leer";
    TABLE = "Compare these plans in a table", "Compara estos planes en una tabla";
    APP = "Open the calculator", "Abre la calculadora";
    WINDOWS = "Put the browser and the editor side by side", "Pon el navegador y el editor lado a lado";
    PANELS = "Drag a panel to move it. Close it with its button, or say “close that”.",
        "Arrastra un panel para moverlo. Ciérralo con su botón o di «cierra eso».";
    TITLES = "While the mode is on, the titles of your windows reach the model.",
        "Mientras el modo esté activo, los títulos de tus ventanas llegan al modelo.";
    LEAVE = "Say “exit autopilot” to leave.", "Di «sal del piloto automático» para salir.";
}

pub(in crate::autopilot) fn guide(language: Language) -> Guide {
    let say = |phrase: Phrase| phrase.text(language).to_owned();
    Guide {
        title: say(TITLE),
        intro: say(INTRO),
        samples: [MAIL, TABLE, APP, WINDOWS].map(say).into(),
        notes: [PANELS, TITLES, LEAVE].map(say).into(),
    }
}
