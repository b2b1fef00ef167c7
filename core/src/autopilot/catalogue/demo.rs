//! What the demo's scripted agent draws.

super::phrases! { pub,
    DISKS = "Disk space", "Espacio en disco";
    VOLUME = "Volume", "Volumen";
    USED = "Used", "Usado";
    FREE = "Free", "Libre";
    INBOX = "Unread mail", "Correo sin leer";
    BUILD = "The build passed", "La compilación terminó bien";
    BUILD_BODY = "Every test passed on **main**.", "Todas las pruebas pasaron en **main**.";
    BACKUP = "Backup finished", "Copia de seguridad terminada";
    BACKUP_BODY = "The next one runs tonight.", "La próxima se hará esta noche.";
    OPTIONS = "Ways to get there", "Cómo llegar";
    TRAIN = "Train", "Tren";
    COACH = "Coach", "Autobús";
    NOTES = "Notes", "Notas";
    NOTES_BODY = "The agent sends **data**, and this computer draws it.\n\n- Drag a panel to move it\n- Close it with its button",
        "El agente envía **datos** y este equipo los dibuja.\n\n- Arrastra un panel para moverlo\n- Ciérralo con su botón";
    LINK = "A link", "Un enlace";
    PICTURE = "A picture", "Una imagen";
    CHART = "Sales by quarter", "Ventas por trimestre";
    DONE = "Done", "Listo";
}
